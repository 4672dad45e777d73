import json
import math
import struct
import time
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from boards import Bench
from nodes import PATIENCE, wait_for
from roamcast.errors import Refused
from roamcast_host.client import Client
from roamcast_host.roster import Entry
from roamcast_host.store import Store
from roamcast_runtime.topics import PLAN
from roamcast_tools.field.boards.console import connect
from roamcast_tools.field.trial import control, rollcall
from roamcast_tools.field.trial.control import Coordinator
from roamcast_tools.field.trial.plan import Plan
from roamcast_tools.field.trial.record import RecordStore

START = ("start", "orchard", "--stack", "flood", "--lead", 0, "--warmup", 0, "--wait", PATIENCE)


def states(outcome):
    return {row["id"]: row["state"] for row in outcome["nodes"]}


@pytest.mark.slow
def test_a_board_reports_follows_a_trial_and_gives_up_its_log(machine, trial, tmp_path):
    with Bench(machine) as bench:
        board, linux = bench.board(log_kb=256), bench.linux("--id", 1)
        with Client(linux.state) as client:
            reports = client.subscribe("roamcast = 'telemetry' and peers contains 1")
            assert reports.get(PATIENCE).source == 7
        status, outcome = trial(linux.state, *START[:3], "mpr", "--duration", 10, *START[-2:])
        assert (status, states(outcome)) == (1, {1: "ready", 7: "lacks mpr"})

        status, outcome = trial(linux.state, *START, "--duration", 300, "--subscriber", 1)
        assert (status, states(outcome)) == (0, {1: "confirmed", 7: "confirmed"})
        assert "is running" in trial(linux.state, *START)[1]
        trial(linux.state, "mark", "rain, später")
        following = {1: "following", 7: "following"}
        wait_for(lambda: states(trial(linux.state, "status")[1]) == following)
        with Client(linux.state) as client:
            workload = client.subscribe("phase = 1")
            wait_for(lambda: workload.get(PATIENCE).source == 7)
        status, outcome = trial(linux.state, "stop", "--wait", PATIENCE)
        assert (status, [row["stack"] for row in outcome["nodes"]]) == (0, ["adaptive"] * 2)

        out = tmp_path / "out"
        status, outcome = trial(linux.state, "collect", "--out", out, "--serial", board.port)
        with connect(board.device) as console:  # Its files are no longer marked to go last.
            assert all(map(str.isdecimal, console.sizes("node/log")))
    assert (status, [row["log"] for row in outcome["nodes"]]) == (0, ["complete"] * 2)
    lines = [line for log in out.glob("nodes/7/log/*") for line in log.read_text().splitlines()]
    marks = [entry["text"] for entry in map(json.loads, lines) if entry["type"] == "mark"]
    recorded = json.loads((out / "trial.json").read_text())
    assert marks == [mark["text"] for mark in recorded["marks"]] == ["rain, später"]
    assert recorded["stopped"] > recorded["started"]


@pytest.mark.slow
def test_nothing_starts_unless_every_node_is_ready_or_it_is_forced(machine, trial):
    node = machine.lone_node("--id", 1, "--log", "off")
    status, outcome = trial(node.state, *START)
    assert (status, states(outcome), outcome["trial"]) == (1, {1: "keeps no log"}, {})
    status, outcome = trial(node.state, *START, "--force")
    assert (status, states(outcome)) == (0, {1: "confirmed"})


@pytest.fixture
def staged(tmp_path, monkeypatch):
    """A coordinator whose roster has nodes 1 and 2 and leaf 4. Only 1 answers a roll call."""
    said, trial = [], {}
    answer = {"lacks": [], "peers": [2, 3], "log_room": 10**6, "room": 221, "broadcast": True}
    answer["marks"] = []

    def post(*_):
        trial.update(id=5)
        answer.update(trial=5)
        return 5

    monkeypatch.setattr(rollcall, "take", lambda *_, **__: {1: answer})
    client = SimpleNamespace(state=tmp_path, status=lambda: {"trial": trial}, post=post)
    roster = {1: Entry(), 2: Entry(), 4: Entry(leaf=True)}
    return Coordinator(client, roster, 0, said.append), said


def test_silent_nodes_are_named_and_those_of_the_roster_hold_up_the_start(staged):
    coordinator, said = staged
    outcome = coordinator.start(Plan(name="orchard", stacks=("flood",)), force=False)
    assert (outcome["trial"], states(outcome)) == ({}, {1: "ready", 2: "silent"})
    assert "no answer from these neighbours: 3" in said
    outcome = coordinator.start(Plan(name="orchard", stacks=("flood",)), force=True)
    assert (outcome["ok"], states(outcome)) == (True, {1: "confirmed", 2: "silent"})


def test_a_leaf_is_not_waited_for_and_cannot_subscribe(staged, tmp_path):
    coordinator, said = staged
    with pytest.raises(Refused, match="node 4 is a leaf"):
        coordinator.start(Plan(name="orchard", stacks=("flood",), subscribers=(4,)), force=True)
    coordinator.start(Plan(name="orchard", stacks=("flood",)), force=False)
    assert "`leaf = true`" in said[-1]
    coordinator.start(Plan(name="orchard", stacks=("flood",)), force=True)
    assert list(RecordStore(tmp_path).latest()["nodes"]) == ["1", "2"]
    assert list(states(coordinator.status())) == [1, 2]


def test_a_stop_is_recorded_even_if_the_wait_is_interrupted(staged, tmp_path, monkeypatch):
    coordinator, _ = staged
    coordinator.start(Plan(name="orchard", stacks=("flood",)), force=True)
    monkeypatch.setattr(control, "LINGER", 0)
    monkeypatch.setattr(rollcall, "take", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        coordinator.stop()
    assert RecordStore(tmp_path).latest()["stopped"]


@pytest.mark.slow
def test_a_plan_prevails_over_an_old_order_from_a_clock_that_was_ahead(machine, trial, monkeypatch):
    def until_overridden_or_ahead(client, *_, **__):
        wait_for(lambda: client.status()["trial"].get("id", math.inf) > ahead)
        return {}

    ahead = int(time.time()) + 10**6
    monkeypatch.setattr(rollcall, "take", until_overridden_or_ahead)
    first, second = machine.pair(["--open"], ["--open"])
    second.kill()
    with closing(Store(second.state / "state")) as store:
        old = struct.pack(">BB8sIII", 1, PLAN, b"", ahead, 0, 0)
        store.update({b"core/p": old})
    second.start()
    first.wait_for_neighbours(second)
    _, outcome = trial(first.state, *START, "--subscriber", 1, "--force", "--duration", 600)
    assert outcome["trial"]["id"] > ahead
    wait_for(lambda: second.status()["trial"].get("id") == outcome["trial"]["id"])


@pytest.mark.slow
def test_bad_orders_are_refused_and_change_nothing(machine, trial):
    node = machine.lone_node()
    for words, cause in (
        (["mark", "rain"], "no trial is running"),
        (["mark", "x" * 198], "at most 197 bytes"),
        (["mark", "two\nlines"], "one line"),
        (["status", "--wait", "nan"], "--wait must be"),
        ([*START, "--subscriber", "shed"], "'shed' is neither"),
        ([*START, "--rate", 21], "at most 20 a second"),
    ):
        status, message = trial(node.state, *words)
        assert status == 2 and cause in message
    with Client(node.state) as client:
        for wrong in ((PLAN, bytes(200), 1), (PLAN, "text", 1), (24, b"", 1), (PLAN, b"", 10**9)):
            with pytest.raises(Refused, match="a notice"):
                client.post(*wrong)
        client.post(PLAN, b"\xff", 1000)
    wait_for(lambda: node.status()["drops"].get("bad_notice"))
    assert node.status()["trial"] == {}
