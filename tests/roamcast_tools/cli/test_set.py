"""`roamcast set`, on real daemons."""

import json

import pytest

from nodes import refusal, roamcast, wait_for
from roamcast_host.client import Client
from roamcast_tools.cli import main
from roamcast_tools.cli.set import _tell
from roamcast_tools.field import orders


@pytest.mark.slow
def test_a_named_node_acknowledges_or_refuses_and_an_absent_one_stays_pending(machine):
    near, _ = machine.pair(["--open"], ["--open", "--log", "brief"])
    (near.state / "roster.toml").write_text('[nodes]\n2 = {name = "barn"}\n3 = {leaf = true}')
    state = ["--state", near.state]
    done = roamcast("set", "barn,1", "log=full", *state)
    assert done.returncode == 0 and "node barn: acknowledged" in done.stdout
    assert done.stderr == "sent; waiting for answers\n"

    done = roamcast("set", 2, "stack=flood", "--json", *state)
    assert done.returncode == 2
    assert json.loads(done.stdout)[0]["reason"] == "no setting 'stack', only log"

    done = roamcast("set", 3, "log=full", "--wait", 0.1, *state)
    assert done.returncode == 1 and "stays pending" in done.stdout
    assert "a leaf answers at its next wake" in done.stderr
    assert roamcast("set", 3, "log=full", "--cancel", *state).returncode == 0
    assert "no such order" in refusal(roamcast("set", 3, "log=full", "--cancel", *state))


@pytest.mark.slow
def test_all_nodes_or_a_group_too_large_for_one_notice_are_set(machine, capsys, monkeypatch):
    monkeypatch.setattr(orders, "_QUIET_S", 0)
    near, _ = machine.pair(["--open"], ["--open"])
    roster = near.state / "roster.toml"
    roster.write_text('[nodes]\n1 = {}\n2 = {groups = ["barn"]}\n')

    def states(*words):
        assert main(["set", *words, "--json", "--state", str(near.state)]) == 0
        return {each["node"]: each["state"] for each in json.loads(capsys.readouterr().out)}

    assert states("all", "log=brief") == {1: "acknowledged", 2: "acknowledged"}
    assert main(["set", "all", "a=1", "--state", str(near.state)]) == 2
    assert "no node that answered" in capsys.readouterr().err
    others = "".join(f'{node} = {{groups = "barn"}}\n' for node in range(1000, 1100))
    roster.write_text(roster.read_text() + others)
    group = states("barn", "log=full", "--wait", "0")
    assert set(group) == {2, *range(1000, 1100)}


@pytest.mark.slow
def test_all_includes_a_node_that_is_away_and_not_on_the_roster(machine, capsys, monkeypatch):
    monkeypatch.setattr(orders, "_QUIET_S", 0)
    near, absent = machine.pair(["--open"], ["--open"])
    absent.kill()
    (near.state / "roster.toml").write_text("[nodes]\n1 = {}\n")
    assert main(["set", "all", "log=brief", "--state", str(near.state)]) == 0
    with Client(near.state) as client:
        replies = client.subscribe("roamcast = 'set'")
        absent.start()
        wait_for(lambda: (reply := replies.get(0)) and reply.source == 2)
    assert "stays pending" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["shed", "a=1"], "'shed' is neither"),
        (["1", "a"], "expected NAME=VALUE"),
        (["1", "a=" + "x" * 200], "an order holds 140"),
        ([",".join(map(str, range(1000, 1700))), "a=1"], "name fewer"),
        (["1", "a=1", "--wait", "nan"], "--wait must be"),
    ],
)
def test_bad_input_is_refused_before_a_node_is_needed(tmp_path, words, cause):
    assert cause in refusal(roamcast("set", *words, "--state", tmp_path))


def test_a_nodes_reason_cannot_command_the_terminal(capsys):
    _tell("7", {"state": "skipped", "reason": "no setting\033[2J"}, False)
    assert "\033" not in capsys.readouterr().out
