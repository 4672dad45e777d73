"""`pub`'s kinds of delivery, `ask`, and `sub --reply`."""

import json

import pytest

from nodes import PATIENCE, Machine, refusal, roamcast
from roamcast.errors import Busy
from roamcast_host.client import Client
from roamcast_tools.cli import main


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("kinds")) as machine:
        yield machine, machine.lone_node("--id", 7)


def test_the_options_combine_with_keep_and_stdin_to_make_a_last_known_value(shared):
    _, node = shared
    kinds = ("--urgent", "--expires", 600, "--latest", "door", "--keep", 600)
    lines = "".join(f'{{"door": {n}}}\n' for n in range(3))
    done = roamcast("pub", "--state", node.state, "--stdin", *kinds, stdin=lines + "nonsense\n")
    assert "line 4: not JSON" in refusal(done)
    with Client(node.state) as client:
        doors = client.subscribe("door >= 0")
        event = doors.get(PATIENCE)
        assert (event.attrs, event.kept, doors.get(0)) == ({"door": 2}, True, None)
        assert event.latest and 0 < event.expires_in_ms < 600_000


def test_sub_marks_what_an_urgent_event_overtook(shared):
    machine, node = shared
    with Client(node.state) as client:
        client.subscribe("n >= 0", "orders").close()
        client.publish({"n": 0})
    assert main(["pub", "--state", str(node.state), "--urgent", "n=1"]) == 0
    reader = machine.subscriber(node, "--name", "orders", "n >= 0")
    stop, go = reader.event(), reader.event()
    assert (stop["attrs"], stop["urgent"], "late" in stop) == ({"n": 1}, True, False)
    assert (go["attrs"], go["late"]) == ({"n": 0}, True)


def test_ask_prints_one_reply_or_several_and_fails_with_too_few(shared, capsys):
    machine, node = shared

    def ask(*words):
        status = main(["ask", "--state", str(node.state), *words])
        out, err = capsys.readouterr()
        return status, [json.loads(line)["attrs"]["name"] for line in out.splitlines()], err

    first = machine.subscriber(node, "kind = 'ping'", "--reply", "name=shed")
    assert ask("--timeout=30", "kind=ping") == (0, ["shed"], "")
    request = first.event()
    assert request["asks"] and "token" not in request
    machine.subscriber(node, "kind = 'ping'", "--reply", "name=shed", "--reply", "n=2")
    assert ask("--timeout=30", "--count=2", "kind=ping") == (0, ["shed", "shed"], "")
    status, names, said = ask("--timeout=0.5", "--count=3", "kind=ping")
    assert status == 1 and len(names) < 3 and "within 0.5 seconds" in said
    assert ask("--timeout=0.1", "--all", "kind=other")[:2] == (1, [])


def test_pub_fails_if_its_one_event_expires_while_it_waits(machine, capsys):
    node = machine.lone_node("--profile=board")
    with Client(node.state) as client, pytest.raises(Busy):
        for _ in range(100):
            client.publish({"n": 1}, keep=600, wait=False)
    assert main(["pub", "--state", str(node.state), "--keep=60", "--expires=0.1", "n=2"]) == 1
    assert "expired" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["pub", "--expires=0", "a=1"], "--expires must be over 0"),
        (["pub", "--expires=nan", "a=1"], "--expires must be over 0"),
        (["pub", "--latest=", "a=1"], "--latest must not be empty"),
        (["pub", "--latest", "x" * 65, "--stdin"], "up to 64 bytes"),
        (["ask", "--timeout=31", "a=1"], "--timeout must be over 0 and up to 30"),
        (["ask", "--all", "--count=2", "a=1"], "either --all or --count"),
        (["ask", "--count=513", "a=1"], "up to 512 replies"),
        (["ask", "a"], "expected NAME=VALUE"),
        (["sub", "TRUE", "--reply", "a"], "expected NAME=VALUE"),
    ],
    ids=range(9),
)
def test_bad_input_is_named(shared, capsys, words, cause):
    assert main([*words, "--state", str(shared[1].state)]) == 2
    assert cause in capsys.readouterr().err
