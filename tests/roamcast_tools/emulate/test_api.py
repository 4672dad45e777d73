"""`Emulation`, the fixture, and `roamcast exec`, which all reach into a run."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import urllib.request

import numpy
import pytest

from needs import namespaces
from nodes import PATIENCE, ROAMCAST, refusal, roamcast, wait_for
from roamcast.errors import Refused
from roamcast_host import roster
from roamcast_tools.emulate import Emulation, Missed, ProgramFailed

pytestmark = pytest.mark.slow

LINE = ["topology.model=line"]


@pytest.fixture(params=["namespaces", "relay"])
def medium(request):
    if request.param == "namespaces":
        namespaces()
    return request.param


def records(paths, kind):
    whole = (line for path in paths for line in path.read_text().split("\n")[:-1])
    lines = map(json.loads, whole)
    return [record for record in lines if record["type"] == kind]


def test_nodes_are_moved_cut_killed_and_restarted(roamcast_network, medium):
    network = roamcast_network(nodes=3, set=LINE, medium=medium)
    assert (network.medium, network.nodes) == (medium, [0, 1, 2])
    first, last = network.client(0), network.client(2)
    assert {each["id"] for each in network.client(1).status()["neighbours"]} == {0, 2}
    arrivals = last.subscribe("step IS NOT NULL", name="steps")

    def is_held_until(step, mend):
        first.publish({"step": step}, keep=600)
        assert arrivals.get(timeout=0.5) is None
        mend()
        event = arrivals.get(timeout=PATIENCE)
        assert event.attrs == {"step": step}
        arrivals.ack(event)

    network.cut([2])
    is_held_until("cut", network.heal)
    network.move(2, 5000, 0)
    is_held_until("move", lambda: network.move_all({2: (0, 100), 1: (0, 50)}))
    assert network.positions() == {0: (0, 0), 1: (0, 50), 2: (0, 100)}
    network.move(2, 0, 190)
    boot = network.client(1).status()["boot"]
    network.kill(1)
    is_held_until("kill", lambda: network.restart(1))
    assert network.client(1).status()["boot"] != boot

    network.close()
    links = records([network.out / "truth.jsonl"], "truth.link")
    spans = [(link["a"], link["b"]) for link in links]
    assert [spans.count(pair) for pair in ((0, 1), (1, 2), (0, 2))] == [2, 4, 1]
    assert (network.result["medium"], network.result["cut_short"]) == (medium, True)


def test_a_restarted_node_takes_up_the_workload_again(roamcast_network):
    workload = "workload={model='custom', subscribe=[{nodes=1, filter='n > 0'}], "
    workload += "publish=[{nodes=0, rate=20, fields={n=1}}]}"
    network = roamcast_network(nodes=2, set=[workload, "duration=280"])
    network.kill(1)
    network.restart(1, keep_state=False)

    def events(node, kind):
        return {each["event"] for each in records(network.state(node).glob("log/*"), kind)}

    earlier = events(0, "publish")
    wait_for(lambda: len(events(1, "deliver") - earlier) > 1)  # One may have been on its way.
    network.close()
    assert network.result["delivered"] > 0 and network.result["duplicates"] == 0


def test_point_to_point_links_run_on_the_relay(roamcast_network, tmp_path):
    wires = 'duration = 1\nstack.name = "tree"\ntopology = { model = "tree", nodes = 4 }\n'
    (tmp_path / "wires.toml").write_text(wires)
    network = roamcast_network(tmp_path / "wires.toml", medium="auto")
    assert network.medium == "relay"
    arrivals = network.client(3).subscribe("TRUE")
    wait_for(lambda: network.client(0).publish({"a": 1}) and arrivals.get(timeout=0.2))
    with pytest.raises(Refused, match="no positions"):
        network.move(0, 1, 1)
    network.close()
    assert network.result["airtime_ms"] is None


def test_a_test_may_change_where_temporary_files_go(roamcast_network, monkeypatch, tmp_path):
    tempfile.gettempdir()  # which this process now remembers
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert roamcast_network(nodes=2, medium="relay").nodes == [0, 1]


@pytest.mark.parametrize("name", ["no\xa0break", "caf\udce9"])
def test_the_roster_can_be_read_whatever_the_folders_name(tmp_path, name):
    with Emulation(nodes=2, out=tmp_path / name, medium="relay") as network:
        assert len(roster.read(network.state(0) / "roster.toml")) == 2


def test_two_runs_keep_apart_and_exec_finds_the_one_that_is_meant(medium, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (
        Emulation(nodes=2, out="one", medium=medium) as one,
        Emulation(nodes=2, out="two", medium=medium) as two,
    ):
        with pytest.raises(Refused, match="is running in"):
            Emulation(out="one").start()
        for command in ("emulate", "sim"):
            assert "is running in" in refusal(roamcast(command, "grid", "--out", "one"))
        assert "several emulations" in refusal(roamcast("exec", 0, "--", "true"))
        assert "there is no node 7" in refusal(roamcast("exec", "--run", "one", 7, "--", "true"))
        assert "node 0 can't run 'nope'" in refusal(roamcast("exec", "--run", "one", 0, "nope"))

        arrivals = one.client(0).subscribe("TRUE")
        two.client(1).publish({"run": 2}, keep=60)
        script = "roamcast pub --keep 60 run=1 >&2; echo $ROAMCAST_ID; readlink /proc/self/ns/net"
        done = roamcast("exec", "--run", "one", 1, "--", "sh", "-c", f"{script}; exit 9")
        node, space = done.stdout.split()
        assert (done.returncode, node) == (9, "1")
        assert (space == os.readlink("/proc/self/ns/net")) == (medium == "relay")
        assert arrivals.get(timeout=PATIENCE).attrs == {"run": 1}
        two.close()

        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        plain = os.environ | {"SHELL": "/bin/sh"}
        with subprocess.Popen([*ROAMCAST, "exec", "0"], env=plain, **pipes) as shell:
            print("echo $ROAMCAST_STATE", file=shell.stdin, flush=True)
            assert shell.stdout.readline() == f"{one.state(0)}\n"
            one.close()
            assert shell.poll() == -signal.SIGHUP
    assert "no emulation is running in one" in refusal(roamcast("exec", "--run", "one", 0))
    for network in (one, two):
        boots = {each["boot"] for each in records([network.out / "truth.jsonl"], "truth.boot")}
        heard = records(network.out.glob("nodes/*/log/*"), "rx")
        assert {rx["frame"].split("-")[1] for rx in heard} == boots


def test_mistakes_are_named_and_the_run_goes_on(roamcast_network):
    network = roamcast_network(nodes=1, set=["expect.events=1"])
    for mistake, cause in [
        (lambda: network.client(5), "no node 5"),
        (lambda: network.cut([0, 5]), "no node 5"),
        (lambda: network.kill("robots"), "no group is named 'robots'"),
        (lambda: network.restart([]), "expected node ids"),
        (lambda: network.move(5, 0, 0), "no node 5"),
        (lambda: network.move(0, 1e30, 0), "each coordinate of node 0"),
    ]:
        with pytest.raises(Refused, match=cause):
            mistake()
    network.cut(numpy.arange(1))
    network.move(numpy.int64(0), *numpy.float32([3, 4]))
    assert network.positions() == {0: (3, 4)}
    with pytest.raises(Missed, match="events is 0, below 1"):
        network.close()
    with pytest.raises(Refused, match="did you mean 'range'"):
        roamcast_network(set=["radio.rang=5"])


def test_a_command_that_fails_is_raised_by_the_next_call(roamcast_network, tmp_path):
    script = f"while [ ! -e {tmp_path}/go ]; do sleep 0.1; done; echo flat battery >&2; exit 1"
    network = roamcast_network(nodes=1, set=[f"command={json.dumps(['sh', '-c', script])}"])
    (tmp_path / "go").touch()
    with pytest.raises(ProgramFailed, match=r"node 0 failed .* flat battery"):
        wait_for(network.heal)


def test_a_run_ends_with_the_program_that_started_it(tmp_path):
    program = "from roamcast_tools.emulate import Emulation; import os, sys\n"
    program += "network = Emulation(nodes=1, out=sys.argv[1]).start(); os._exit(0)"
    # This returns once nothing holds its standard error any more.
    subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, check=True)
    assert (tmp_path / "result.json").exists()


def test_a_gateway_that_is_refused_its_address_ends_the_run(tmp_path):
    words = ["--set=topology.nodes=1", "--stay", "--gateway", "--listen=127.0.0.1:http"]
    assert "gateway can't run" in refusal(roamcast("emulate", "grid", "--out", tmp_path, *words))


def test_a_gateway_says_nothing_of_its_node_once_the_run_is_over():
    script = """if True:
        import logging, runpy, threading
        from roamcast_tools import cli
        from roamcast_tools.emulate import control

        over = threading.Event()

        def ask(run, op):
            if op == "wait":  # Its answer is still on the way.
                threading.Event().wait()
            if over.is_set():
                raise ConnectionError

        def gateway(words):
            logging.warning("during")
            over.set()
            logging.warning("after")

        control.ask, cli.main = ask, gateway
        runpy.run_module("roamcast_tools.cli._late_gateway", run_name="__main__")
    """
    command = ["env", "ROAMCAST_EMULATION=run", sys.executable, "-c", script]
    assert subprocess.run(command, capture_output=True, text=True).stderr == "WARNING:root:during\n"


def test_the_page_shows_names_and_places_and_the_capture_every_frame(machine, tmp_path):
    out, pcap = tmp_path / "run", tmp_path / "air.pcap"
    words = ["--set=topology.nodes=2", "--set=groups.robots.ids=[1]", "--set=duration=0.1"]
    words += ["--stay", "--gateway", "--allow-overload", "--capture", pcap]
    command = machine.command("emulate", "grid", "--out", out, *words)
    command.wait_to_say("the gateway is at")
    page = re.search(r"http://127\.0\.0\.1:\d+/", "".join(command.messages))[0]

    def placed():
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(page + "api/nodes") as reply:
            nodes = [each for each in json.load(reply)["nodes"] if each["position"]]
        return len(nodes) == 2 and {each["name"]: each["position"]["lon"] for each in nodes}

    east = wait_for(placed)
    assert (east["robots 1"] - east["node 0"]) * 78_627 == pytest.approx(100, abs=1)
    assert command.stop(signal.SIGINT) == 0

    frames = json.loads((out / "result.json").read_text())["frames"]
    sniffed = roamcast("sniff", pcap, "--key", out / "nodes/0/network.key", "--json")
    heard = [json.loads(line) for line in sniffed.stdout.splitlines()]
    assert len(heard) == len(records(out.glob("nodes/*/log/*"), "tx")) >= frames > 0
