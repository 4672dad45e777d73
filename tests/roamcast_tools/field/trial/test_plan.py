import pytest

from agents import Field
from roamcast.errors import Refused
from roamcast_runtime.topics import PLAN
from roamcast_tools.field.trial.control import obstacle
from roamcast_tools.field.trial.plan import Plan

STACKS = ("adaptive", "flood", "mpr")
READY = {"lacks": [], "peers": [1], "log_room": 10**6, "room": 221, "broadcast": True}


def plan(**changes):
    return Plan(**{"name": "orchard", "stacks": STACKS} | changes)


def test_each_round_has_every_stack_once_and_the_seed_fixes_the_order():
    phases = plan(repeat=8).phases
    rounds = [tuple(phases[at : at + 3]) for at in range(0, 24, 3)]
    assert all(sorted(each) == sorted(STACKS) for each in rounds) and len(set(rounds)) > 2
    assert phases == plan(repeat=8).phases != plan(repeat=8, seed=2).phases


def test_the_nodes_do_what_the_coordinator_recorded():
    field = Field(log="brief")
    ids = [3_000_000_000 + 7919 * n for n in range(10)]
    for node in ids:
        field.boot(node, node_id=node)
    made = plan(stacks=("flood",), lead=8, warmup=1, duration=10, drain=1, share=0.3, rate=5)
    field.join(*ids).agents[ids[0]].notices.post(PLAN, made.encode(ids), made.seconds * 1000)
    field.run(21_000)
    assert [n for n in ids if field.logged(n, "subscribe")] == sorted(made.chosen(ids))
    assert len(made.chosen(ids)) == 3
    assert sum(len(field.logged(node, "publish")) for node in ids) == 5 * 10


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"name": "../x"}, "name is up to 24"),
        ({"name": "ä" * 13}, "name is up to 24"),
        ({"stacks": ("flod",)}, "unknown stack 'flod'"),
        ({"stacks": ("flood", "flood")}, "use --repeat"),
        ({"duration": 0}, "--duration must be from 1"),
        ({"rate": float("nan")}, "--rate must be"),
        ({"repeat": 10**9}, "--repeat must be"),
        ({"repeat": 33}, "at most 96 phases"),
        ({"duration": 30_000}, "the limit is 86400"),
        ({"patterns": 8}, "can't exceed --patterns"),
        ({"subscribers": tuple(range(2**31, 2**31 + 40))}, "one frame holds 199"),
    ],
)
def test_a_plan_that_nodes_could_not_follow_is_refused(changes, cause):
    with pytest.raises(Refused, match=cause):
        plan(**changes)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({}, None),
        ({"lacks": ["mpr"]}, "lacks mpr"),
        ({"trial": 5}, "in another trial"),
        ({"log_room": 0}, "keeps no log"),
        ({"log_room": 2000}, None),
        ({"log_room": 2000, "log_full": True}, "needs log room for 4590 records"),
        ({"room": 80}, "its mtu is too small for the plan"),
    ],
)
def test_a_node_that_could_not_take_part_is_found_out(answer, cause):
    assert obstacle(plan(), READY | answer) == cause


def test_a_stack_for_wires_is_not_tried_on_a_radio():
    assert obstacle(plan(stacks=("lstree",)), READY) == "can't run lstree on its link"
