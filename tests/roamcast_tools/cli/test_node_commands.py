import json
import os
import signal

import pytest

from nodes import Machine, free_ports, refusal, roamcast, udp_link, wait_for
from roamcast_host.client import Client
from roamcast_host.keys import read_keys


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("commands")) as machine:
        yield machine.lone_node("--id", 7)


def test_keygen_writes_a_private_file_and_never_replaces_one(tmp_path):
    path = tmp_path / "network.key"
    done = roamcast("keygen", path)
    keys = read_keys(path)
    assert (done.returncode, path.stat().st_mode & 0o777) == (0, 0o600)
    assert keys.current.hex() not in done.stdout + done.stderr
    assert "exists already" in refusal(roamcast("keygen", path))
    assert "no next key" in refusal(roamcast("keygen", path, "--promote"))
    assert "no old key" in refusal(roamcast("keygen", path, "--retire"))
    assert "No such file" in refusal(roamcast("keygen", tmp_path / "missing/key"))
    assert read_keys(path) == keys


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "--key FILE"),
        (["--key", "/missing.key"], "can't read the key file /missing.key"),
        (["--open", "--stack", "floood"], "unknown stack 'floood'"),
        (["--open", "--option", "speed=1"], "no option 'speed'"),
        (["--open", "--id", "-1"], "--id must be a whole number"),
        (["--open", "--group", "no-such-group"], "no group"),
        (["--open", "--link", "packet:nosuch0"], "no interface 'nosuch0'"),
        (["--open", "--state", "/dev/null/state"], "as the state folder"),
    ],
)
def test_a_node_that_cant_start_says_why_in_one_line(tmp_path, words, cause):
    done = roamcast("node", "--state", tmp_path, "--link", udp_link(*free_ports(2)), *words)
    (message,) = refusal(done).splitlines()
    assert cause in message


def test_a_node_runs_from_a_config_file(machine):
    path = machine.folder / "node.toml"
    link = udp_link(*free_ports(2))
    path.write_text(f'link = "{link}"\nopen = true\nid = 12\n[stack]\nname = "flood"\n')
    status = machine.node("state", "--config", path).status()
    assert (status["id"], status["stack"]) == (12, "flood")


def test_values_are_json_or_else_text(machine, node):
    subscriber = machine.subscriber(node, "TRUE")
    words = ["n=1", "on=true", "kind=temp", 'code="7"', "tags=[1,2]", 'raw={"$bytes":"AP8="}']
    env = os.environ | {"ROAMCAST_STATE": str(node.state)}
    assert roamcast("pub", *words, "sum=a=b", "empty=", env=env).returncode == 0
    event = subscriber.event()
    assert (list(event), event["source"]) == (["id", "source", "age_ms", "attrs"], 7)
    assert event["attrs"] == {
        **{"n": 1, "on": True, "kind": "temp", "code": "7", "tags": [1, 2]},
        **{"raw": {"$bytes": "AP8="}, "sum": "a=b", "empty": ""},
    }
    assert subscriber.stop(signal.SIGINT) == 130


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["pub"], "NAME=VALUE... or --stdin"),
        (["pub", "temp"], "expected NAME=VALUE, not 'temp'"),
        (["pub", "a=1", "a=2"], "'a' is given twice"),
        (["pub", "a=" + "x" * 70_000], "an event takes at most 4096 bytes"),
        (["pub", "a=" + "x" * 5000], "the limit is 4096"),
        (["pub", "--keep=nan", "a=1"], "--keep must be from 0 to 86400"),
        (["sub", "a = = 1"], "a = = 1\n"),
    ],
    ids=range(7),
)
def test_bad_events_and_filters_are_refused(node, words, cause):
    assert cause in refusal(roamcast(*words, "--state", node.state))


def test_stdin_is_published_as_each_line_arrives(machine, node):
    subscriber = machine.subscriber(node, "TRUE")
    publisher = machine.command("pub", "--state", node.state, "--stdin")
    for n in range(2):
        print(json.dumps({"n": n}), file=publisher.process.stdin, flush=True)
        assert subscriber.event()["attrs"] == {"n": n}


def test_stdin_stops_at_the_first_bad_line(machine, node):
    subscriber = machine.subscriber(node, "TRUE")
    lines = '\ufeff{"n": 1}\r\n\r\n{"n": 2}\r\n{"n": 9223372036854775808}\r\n{"n": 3}'
    assert "line 4: " in refusal(roamcast("pub", "--state", node.state, "--stdin", stdin=lines))
    node.publish(n=4)
    assert [subscriber.event()["attrs"]["n"] for _ in range(3)] == [1, 2, 4]


def test_what_no_number_can_hold_is_text(machine, node):
    subscriber = machine.subscriber(node, "TRUE")
    texts = ["4e1234", "-1e999", "1e-400", "NaN", "Infinity", "[1e999]", "89014103211118510720"]
    texts += ["12345678901234567e8", "1e" + "9" * 30, "007"]
    numbers = {"12e3": 12e3, "0.10000000000000001": 0.1, "0e5": 0.0, str(-(2**63)): -(2**63)}
    words = [f"{text}={text}" for text in (*texts, *numbers)]
    assert roamcast("pub", "--state", node.state, "--", *words).returncode == 0
    assert subscriber.event()["attrs"] == {text: text for text in texts} | numbers


def test_pub_and_match_read_a_devices_json_alike(machine, node):
    subscriber = machine.subscriber(node, wanted := "air.t = 2 AND battery IS NULL")
    line = '{"air": {"t": 2, "rh": NaN}, "battery": null}\n'
    assert roamcast("match", wanted, stdin=line).stdout == line
    roamcast("pub", "--state", node.state, "--stdin", stdin=line)
    roamcast("pub", "--state", node.state, 'air={"t": 2}', "battery=null")
    assert [subscriber.event()["attrs"] for _ in "12"] == [{"air.t": 2}] * 2


@pytest.mark.parametrize("size", [5000, 65_520, 70_000, 200_000])
def test_an_oversize_line_is_told_the_limit_of_an_event(node, size):
    line = json.dumps({"a": "x" * size}) + "\n"
    message = refusal(roamcast("pub", "--state", node.state, "--stdin", stdin=line))
    assert ("4096" in message, "65536" in message) == (True, False), message


def test_a_closed_stdin_is_refused_and_not_waited_for(node):
    closing = ["sh", "-c", 'exec "$@" <&-', "-"]
    done = roamcast("pub", "--state", node.state, "--stdin", prefix=closing)
    assert "standard input is closed" in refusal(done)


def test_a_named_sub_resumes_where_it_stopped(node):
    words = ["sub", "--state", node.state, "--name=archive", "n > 0"]
    assert roamcast(*words, "--count=0").stderr == "subscribed\n"
    for n in (1, 2):
        sent = node.publish(n=n)
        assert json.loads(roamcast(*words, "--count=1").stdout)["id"] == sent
        wait_for(lambda: node.status()["named"][0]["held"] == 0)
    assert roamcast("sub", "--state", node.state, "--forget=archive").returncode == 0
    assert node.status()["named"] == []


def test_status_is_for_people_or_for_programs(node, tmp_path):
    assert json.loads(roamcast("status", "--state", node.state, "--json").stdout)["id"] == 7
    text = roamcast("status", "--state", node.state).stdout
    assert ["id", "7"] in map(str.split, text.splitlines())
    assert "neighbours: none" in text
    absent = roamcast("status", "--state", tmp_path, "--json")
    assert (absent.returncode, absent.stdout) == (1, "")
    assert "no node runs at" in absent.stderr


def test_status_warns_of_a_full_table_and_says_what_to_do(node, tmp_path):
    assert "Warning" not in roamcast("status", "--state", node.state).stdout
    with Machine(tmp_path) as machine:
        small = machine.lone_node("--hold", 1)
        with Client(small.state) as client:
            client.subscribe("TRUE", "unread").close()
            for n in range(3):
                client.publish({"n": n})
        wait_for(lambda: small.status()["full"])
        status = json.loads(roamcast("status", "--state", small.state, "--json").stdout)
        text = " ".join(roamcast("status", "--state", small.state).stdout.split())
    assert status["full"] == ["subscription"]
    assert "Warning: The subscription table is full on this node. A named subscription" in text
    assert "Start its reader" in text


def test_match_copies_matching_lines_as_they_are():
    lines = '\ufeff{"v":  31, "é": 1}\r\n{"v": 29}\n\n{"v": "x"}\n{"v": 40.5}'
    assert roamcast("match", "v > 30", stdin=lines).stdout == '{"v":  31, "é": 1}\n{"v": 40.5}\n'
    assert roamcast("match", "v > 99", stdin=lines).returncode == 0


@pytest.mark.parametrize(
    "line", ["nonsense", "[1]", '{"v": 9223372036854775808}', "x" * 200_000], ids=range(4)
)
def test_match_names_a_bad_line(line):
    done = roamcast("match", "TRUE", stdin="{}\n" + line)
    assert "standard input, line 2: " in refusal(done)
    assert done.stdout == "{}\n"
