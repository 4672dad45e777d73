"""A phase's options, and a router of the user's own in a trial."""

import json

import pytest

from agents import Field
from boards import Bench
from nodes import PATIENCE, roamcast, wait_for
from own_stacks import NEARBY, forgotten
from roamcast.errors import Refused
from roamcast.stacks import CHECKSUMS
from roamcast_host.client import Client
from roamcast_runtime.topics import PLAN
from roamcast_tools.field.trial import stacks
from roamcast_tools.field.trial.plan import Plan


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in (("here", NEARBY), ("old", NEARBY.replace("(2,", "(3,"))):
        (tmp_path / name).mkdir()
        (tmp_path / name / "nearby.py").write_text(text)
    with forgotten():
        yield tmp_path


def plan(*words, **numbers):
    return Plan(name="t", stacks=stacks.read(words), **numbers)


def test_two_settings_of_a_users_router_are_two_arms():
    made = plan(
        *("here/nearby.py, hops=1", "here/nearby.py,hops=2"),
        **{"subscribers": (0,), "patterns": 1, "per_event": 1, "per_subscriber": 1},
        **{"lead": 5, "warmup": 5, "duration": 6, "drain": 2, "rate": 3},
    )
    field = Field().join("a", "b", "c").run(3000)
    field.agents["a"].notices.post(PLAN, made.encode([0, 1, 2]), made.seconds * 1000)
    field.run(made.seconds * 1000 + 1000)
    logged = [r["stack"] for r in field.logged("c", "phase") if r["part"] == "measure"]
    assert logged == made.phases and set(logged) == {"nearby.py,hops=1", "nearby.py,hops=2"}
    from_afar = {logged[each.attrs["phase"] - 1] for each in field.got("a") if each.source == 2}
    assert from_afar == {"nearby.py,hops=2"} and field.stacks() == ["adaptive"] * 3


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("flood,jiter=5", "no option 'jiter'"),
        ("adaptive,carry=no", "carry must be true or false"),
        ("flood,jitter=5000", "from 0 to 1000"),
        ("flood,mpr", "expected NAME=VALUE"),
        ("flood,jitter=1,jitter=2", "given twice"),
        ("flood,router=mine:Mine", "can't name a module"),
        ("here/nearby.py,hop=1", "no option 'hop'"),
        ("there/nearby.py", "No such file"),
        ("here/nearby.py old/nearby.py,hops=1", "differ, and would have one name"),
    ],
)
def test_a_wrong_stack_is_refused_before_any_node_is_asked(word, cause):
    with pytest.raises(Refused, match=cause):
        plan(*word.split())


def states(made, *answers):
    answers = [{"lacks": [], "broadcast": True} | answer for answer in answers]
    expected = stacks.checksums(made.stacks, answers)
    return [stacks.obstacle(made.stacks, answer, expected) for answer in answers]


def test_nodes_that_lack_the_file_or_have_another_version_are_named():
    other, lacking = "has another version of nearby.py", {"lacks": ["nearby.py,hops=9"]}
    seven, eight = {"checksums": [0, 7]}, {"checksums": [0, 8]}
    theirs = plan("flood", "nearby.py,hops=9")  # no such file here, so most nodes' counts
    found = states(theirs, eight, seven, seven | lacking, lacking)
    assert found == [other, None, "can't run nearby.py,hops=9", "lacks nearby.py"]
    ours = plan("flood", "here/nearby.py,hops=9")
    same = {"checksums": [0, CHECKSUMS["nearby.py"]]}
    assert states(ours, seven, seven, same) == [other, other, None]


@pytest.mark.slow
def test_a_flashed_board_and_a_daemon_run_the_users_router_in_a_trial(machine, trial, folder):
    ours, old = folder / "here/nearby.py", folder / "old/nearby.py"
    start = ("start", "t", "--lead", 0, "--warmup", 0, "--subscriber", 1, "--wait", PATIENCE)
    with Bench(machine) as bench:
        board = bench.blank().plug_in()
        done = roamcast("flash", board.port, "--key", bench.key, "--id", 7, "--stacks", ours)
        assert done.returncode == 0, done.stderr
        linux = bench.linux("--id", 1, "--stacks", ours)
        wait_for(lambda: linux.status()["neighbours"])

        status, outcome = trial(linux.state, *start, "--stack", old)
        assert {row["state"] for row in outcome["nodes"]} == {"has another version of nearby.py"}
        status, outcome = trial(linux.state, *start, "--stack", f"{ours},hops=1")
        assert (status, [row["id"] for row in outcome["nodes"]]) == (0, [1, 7]), json.dumps(outcome)
        with Client(linux.state) as client:
            workload = client.subscribe("phase = 1")
            wait_for(lambda: workload.get(PATIENCE).source == 7)
        assert linux.status()["stack"] == "nearby.py"
