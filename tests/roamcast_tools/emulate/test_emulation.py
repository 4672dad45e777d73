"""Scenarios on a few real nodes: from `roamcast emulate`, or held open until a condition holds."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

import psutil
import pytest

from needs import namespaces, tool
from nodes import roamcast, wait_for
from roamcast_tools.emulate import Emulation

pytestmark = pytest.mark.slow

LINE = """
warmup = 1
duration = 1
drain = 0
stack.name = "flood"
topology = { model = "line", nodes = 3, spacing = 100 }
radio.range = 150

[workload]
model = "patterns"
rate = 10
subscribers = 1.0
patterns = 1
per_subscriber = 1
per_event = 1
"""
SCRIPTED = """
warmup = 0
stack.name = "flood"
topology = { model = "line", nodes = 4, spacing = 10 }
radio.range = 150
script = [
    { at = 0, do = "partition", nodes = [3] },
    { at = 3, do = "heal" },
    { at = 3, do = "subscribe", nodes = [0], filter = "late" },
    { at = 3, do = "crash", nodes = [1, 2] },
    { at = 3.2, do = "reboot", nodes = [1], state = true },
    { at = 3.2, do = "reboot", nodes = [2], state = false },
]

[workload]
model = "custom"
subscribe = [{ nodes = [1, 2], filter = "kind = 'temp'" }]
publish = [{ nodes = [0], rate = 10, fields = { kind = "temp" } }]
"""


@pytest.fixture(autouse=True, scope="module")
def _needs_namespaces():
    namespaces()


on_both_media = pytest.mark.parametrize("medium", ["namespaces", "relay"])


@contextmanager
def emulating(
    folder,
    scenario=LINE,
    *overrides,
    medium="auto",
    flags=("--allow-overload",),
    python=(sys.executable,),
    **options,
):
    (folder / "line.toml").write_text(scenario)
    command = [*python, "-m", "roamcast_tools.cli", "emulate", "line.toml", "--out", "run"]
    command += ["--medium", medium, *flags, *(f"--set={override}" for override in overrides)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def held(folder, scenario, *overrides, medium="auto"):
    """Lasts as long as the block, which can so wait for what it needs on the slowest machine."""
    (folder / "line.toml").write_text(scenario)
    overrides = ["duration=280", *overrides]
    with Emulation(folder / "line.toml", folder / "run", set=overrides, medium=medium) as run:
        yield run


def deliver_all(folder, scenario=LINE, *overrides, medium="auto"):
    """The result of LINE's ten events, which are kept for as long as the nodes take to meet."""
    with held(
        folder, scenario, "duration=1", "workload.keep=600", *overrides, medium=medium
    ) as run:
        wait_for(lambda: all(len(logged(folder, "deliver", node)) >= 10 for node in range(3)))
    return run.result


def records(folder, pattern, kind):
    files = sorted((folder / "run").glob(pattern))
    lines = (json.loads(line) for file in files for line in file.read_text().split("\n")[:-1])
    return [record for record in lines if record["type"] == kind]


def logged(folder, kind, node="*"):
    return records(folder, f"nodes/{node}/log/*.jsonl", kind)


def truth(folder, kind):
    return records(folder, "truth.jsonl", f"truth.{kind}")


def once_running(process):
    """Every process of the run, once its clock is going."""
    assert any("ready in" in line for line in process.stderr)
    next(process.stderr)
    return psutil.Process(process.pid).children(recursive=True)


def daemon(processes, node):
    for process in processes:
        with suppress(psutil.Error):
            if f"--id={node}" in process.cmdline():
                return process


def network_of(pid):
    with suppress(OSError):  # An nft that has done its work.
        return os.readlink(f"/proc/{pid}/ns/net")


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def is_shell(process):
    with suppress(psutil.Error):
        return process.cmdline()[:1] == ["sh"]


@on_both_media
def test_events_cross_a_line_and_the_observer_sees_what_the_nodes_log(tmp_path, medium):
    result = deliver_all(tmp_path, medium=medium)
    assert result["medium"] == medium
    counts = [result[key] for key in ("events", "wanted", "delivered", "duplicates", "unwanted")]
    assert counts == [10, 20, 20, 0, 0]
    assert (result["mode"], result["connected_delivery"]) == ("emulate", 1)

    for node, neighbours in {0: {"1"}, 1: {"0", "2"}, 2: {"1"}}.items():
        assert {rx["frame"].split("-")[0] for rx in logged(tmp_path, "rx", node)} == neighbours

    spans = {
        each["boot"]: range(each["first"], each["last"] + 1) for each in truth(tmp_path, "frames")
    }
    sent = [
        tx for tx in logged(tmp_path, "tx") if int(tx["frame"].split("-")[3]) in spans[tx["boot"]]
    ]
    assert result["frames"] == len(sent)
    assert result["bytes"] == sum(tx["size"] for tx in sent)
    assert result["event_frames"] == sum(bool(tx["events"]) for tx in sent) > 0


def test_a_bridging_node_carries_events_between_two_links(tmp_path):
    groups = """
    [links.espnow]
    range = 1000
    mtu = 250
    [groups]
    pi = { ids = [0], links = ["radio"] }
    bridge = { ids = [1], links = ["radio", "espnow"] }
    board = { ids = [2], links = ["espnow"], profile = "board" }
    """
    result = deliver_all(tmp_path, LINE + groups, "workload.payload=400")
    assert result["delivered"] == result["wanted"] == 20
    assert {rx["link"] for rx in logged(tmp_path, "rx", 2)} == {"espnow"}
    largest = Counter()
    for tx in logged(tmp_path, "tx"):
        largest[tx["link"]] = max(largest[tx["link"]], tx["size"])
    assert largest["espnow"] <= 250 < largest["radio"]


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    """The folder of a run of SCRIPTED, once all that it leads to has happened."""
    folder = tmp_path_factory.mktemp("scripted")

    def receives_again(node):
        reborn = {each["boot"] for each in logged(folder, "boot", node)[1:]}
        return reborn & {each["boot"] for each in logged(folder, "deliver", node)}

    with held(folder, SCRIPTED):
        wait_for(lambda: receives_again(1) and receives_again(2))
        wait_for(lambda: logged(folder, "rx", 3) and logged(folder, "subscribe", 0))
    return folder


def test_a_partition_holds_until_it_heals_and_a_late_subscription_starts_late(scripted):
    origin = truth(scripted, "boot")[0]["offset"]
    assert min(rx["t"] for rx in logged(scripted, "rx", 3)) - origin >= 2999
    (late,) = logged(scripted, "subscribe", 0)
    assert late["filter"] == "late" and late["t"] - origin >= 2999


@pytest.mark.parametrize(("node", "keeps_state"), [(1, True), (2, False)])
def test_a_rebooted_node_is_a_new_boot_that_receives_again(scripted, node, keeps_state):
    first, second = [boot for boot in truth(scripted, "boot") if boot["node"] == node]
    assert (first["crashed"], second["crashed"]) == (True, False)
    assert 3000 <= first["stop"] <= second["start"]
    assert second["boot"] in {each["boot"] for each in logged(scripted, "deliver", node)}
    names = {each["name"] for each in truth(scripted, "subscription") if each["node"] == node}
    assert len(names) == (1 if keeps_state else 2)
    result = json.loads((scripted / "run/result.json").read_text())
    assert (result["duplicates"], result["unwanted"]) == (0, 0)


def test_a_stalled_machine_is_reported_before_a_missed_expectation(tmp_path):
    settings = ("warmup=0", "duration=280", "expect.events=10000")
    with emulating(tmp_path, LINE, *settings, flags=["--stay"]) as process:
        emulator = daemon(once_running(process), 0).parent()
        emulator.suspend()
        time.sleep(1.5)  # This is the stall.
        emulator.resume()
        assert roamcast("exec", "--run", tmp_path / "run", 0, "true").returncode == 0  # It is back.
        process.send_signal(signal.SIGINT)
        messages = process.stderr.read()
        assert process.wait() == 5
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert result["overloaded"] is True
    assert result["load"]["topology"]["worst_ms"] > 1000
    assert result["load"]["actions"]["late"] > 0
    assert "didn't keep up" in messages and "topology updates were late" in messages


def test_a_missed_expectation_has_its_own_status(tmp_path):
    short = ("warmup=0", "duration=0.2", "drain=0", "expect.events=3", "expect.unwanted=0")
    with emulating(tmp_path, LINE, *short) as process:
        _, messages = process.communicate()
    assert process.returncode == 3
    assert messages.count("Missed") == 1 and "events is " in messages


# Its child leaves the process group, and prints its own id as the host knows it.
ESCAPING = "(setsid sh -c 'read pid rest < /proc/self/stat; echo $pid; exec sleep 600' &)"


@pytest.mark.parametrize(
    ("how", "medium"),
    [*product([signal.SIGKILL, signal.SIGINT], ["namespaces", "relay"]), (signal.SIGTERM, "relay")],
)
def test_nothing_is_left_behind(tmp_path, how, medium):
    interfaces = socket.if_nameindex()
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    groups = f"""
    [groups]
    forking = {{ ids = [0], command = ["sh", "-c", "{ESCAPING}"] }}
    hanging = {{ ids = [1], command = ["sleep", "600"] }}
    """
    settings = {"medium": medium, "env": environment, "process_group": 0}
    with emulating(tmp_path, LINE + groups, "duration=200", **settings) as process:
        processes = once_running(process)
        started = [each.pid for each in processes]
        started += map(int, wait_for(lambda: printed(tmp_path, 0)))
        wait_for(lambda: not any(map(is_shell, processes)))
        spaces = {space for pid in started if (space := network_of(pid))} - {network_of("self")}
        assert len(spaces) == (1 + 3 if medium == "namespaces" else 0)
        assert socket.if_nameindex() == interfaces
        os.killpg(process.pid, how)
        if how != signal.SIGKILL:
            assert process.wait() == (130 if how == signal.SIGINT else -how)
            assert all(map(is_gone, started))
        messages = process.stderr.read()
    wait_for(lambda: all(map(is_gone, started)))
    assert "Traceback" not in messages
    assert "still running on node 1\n" in messages and "left behind on node 0\n" in messages
    assert json.loads((tmp_path / "run/result.json").read_text())["cut_short"] is True
    # With its processes gone, only a mount could keep a namespace alive.
    mounts = Path("/proc/self/mountinfo").read_text()
    assert not [space for space in spaces if space in mounts]
    assert list(scratch.iterdir()) == []


def test_a_daemon_that_dies_fails_the_run_by_name(tmp_path):
    with emulating(tmp_path, LINE, "warmup=200") as process:
        daemon(once_running(process), 1).kill()
        messages = process.stderr.read()
        assert process.wait() == 1
    assert "Traceback" not in messages
    assert "node 1 " in messages.splitlines()[-1]
    assert not (tmp_path / "run/result.json").exists()


def shell(script):
    return f"command={json.dumps(['sh', '-c', script])}"


def printed(folder, node):
    return (folder / f"run/nodes/{node}/stdout.txt").read_text().splitlines()


def test_a_command_runs_beside_each_node_and_outside_the_metrics(tmp_path):
    script = (
        "echo $ROAMCAST_ID; readlink /proc/self/ns/net; roamcast pub own=1; exec roamcast sub TRUE"
    )
    with held(tmp_path, LINE, shell(script)) as run:
        wait_for(lambda: all("patterns" in "".join(printed(tmp_path, node)) for node in range(3)))
    result, outputs = run.result, [printed(tmp_path, node) for node in range(3)]
    assert [lines[0] for lines in outputs] == ["0", "1", "2"]
    assert len({lines[1] for lines in outputs} - {network_of("self")}) == 3
    for node in range(3):
        assert {"own": 1} in [each["attrs"] for each in logged(tmp_path, "publish", node)]
    planned = {each["event"] for each in logged(tmp_path, "publish") if "patterns" in each["attrs"]}
    assert {each["event"] for each in truth(tmp_path, "publish")} == planned
    assert (result["events"], result["unwanted"]) == (len(planned), 0)


def test_a_command_gives_way_to_its_node_and_to_the_emulator(tmp_path):
    with held(tmp_path, LINE, shell("echo up; exec sleep 600")):
        wait_for(lambda: all(printed(tmp_path, node) for node in range(3)))
        state = str(tmp_path / "run/nodes/0")
        [command] = [
            each
            for each in psutil.process_iter(["environ"])
            if (each.info["environ"] or {}).get("ROAMCAST_STATE") == state
        ]
        emulator = command.parent()
        assert command.nice() > emulator.nice()
        # Linux weighs priorities only within a session.
        assert os.getsid(command.pid) == os.getsid(emulator.pid)


def test_what_a_python_program_printed_outlasts_its_being_stopped(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    program = "import os, time; print('up'); os.write(1, b'waiting\\n'); time.sleep(600)"
    with held(tmp_path, LINE, f"command={json.dumps([sys.executable, '-c', program])}"):
        wait_for(lambda: "waiting" in printed(tmp_path, 0))
    assert printed(tmp_path, 0) == ["up", "waiting"]


def test_a_command_that_fails_fails_the_run_by_node(tmp_path):
    script = '[ $ROAMCAST_ID != 1 ] || { echo "no sensor" >&2; exit 3; }'
    with emulating(tmp_path, LINE, shell(script), "warmup=200") as process:
        _, messages = process.communicate()
    assert process.returncode == 4
    last = messages.splitlines()[-1]
    assert "node 1 failed with status 3" in last and last.endswith("ends: no sensor")


def test_a_command_restarts_with_its_node_and_nothing_of_it_outlives_the_run(tmp_path):
    script = shell(f"trap '' TERM; {ESCAPING}; sleep 600")
    with held(tmp_path, LINE, script) as run:
        wait_for(lambda: printed(tmp_path, 2))
        run.restart(2, keep_state=False)
        wait_for(lambda: [len(printed(tmp_path, node)) for node in range(3)] == [1, 1, 2])
    pids = [printed(tmp_path, node) for node in range(3)]
    assert all(is_gone(int(pid)) for own in pids for pid in own)
    assert run.result["programs"] == {"running": [0, 1, 2], "forked": [0, 1, 2]}


def test_without_namespaces_the_relay_is_used_unless_they_were_asked_for(tmp_path):
    # The limit binds only inside this throwaway user namespace.
    forbid = 'echo 0 > /proc/sys/user/max_net_namespaces && exec "$@"'
    python = [tool("unshare"), "--user", "--map-root-user", "sh", "-c", forbid, "-", sys.executable]
    with emulating(tmp_path, python=python, medium="namespaces") as process:
        _, messages = process.communicate()
    assert process.returncode == 2
    (line,) = messages.splitlines()
    assert "cannot make network namespaces" in line and "--medium relay" in line
    assert not (tmp_path / "run").exists()

    with emulating(tmp_path, LINE, "warmup=0", "duration=0.1", "drain=0", python=python) as process:
        _, messages = process.communicate()
    assert process.returncode == 0
    assert "Using the relay, since" in messages and "on the relay medium" in messages


def test_daemons_publish_each_flow_with_its_kinds_of_delivery(tmp_path):
    workload = """[workload]
    model = "custom"
    subscribe = [{ nodes = [1], filter = "TRUE" }]
    [[workload.publish]]
    name = "stop"
    nodes = [0]
    rate = 1
    keep = 600
    urgent = true
    expires = 600
    latest = "order"
    fields = {}
    """
    scenario = LINE.partition("[workload]")[0] + workload
    with held(tmp_path, scenario, "duration=1", "topology.nodes=2") as run:
        wait_for(lambda: logged(tmp_path, "deliver", 1))
    [published] = logged(tmp_path, "publish", 0)
    assert (published["urgent"], published["latest"]) == (True, "order")
    assert 300_000 < published["expires"] <= 600_000
    assert run.result["flows"]["stop"]["delivered"] == 1
