"""A quick batch of seeds, and proof that the referee notices when the core is made to misbehave."""

import pytest

from roamcast import node
from roamcast.clock import Trickle
from roamcast.context import Context
from roamcast.filters.match import Matcher
from roamcast.ledger import Ledger
from roamcast.link import Link
from roamcast.link.neighbours import Neighbour, Neighbours
from roamcast.node import Node
from roamcast.overlay.graph import Graph
from roamcast.routing.adaptive.custody import Custody
from roamcast.routing.adaptive.history import History
from roamcast.services.carrying.cargo import Cargo
from roamcast.services.carrying.copies import Copies
from roamcast.services.delivered import Delivered
from roamcast.services.kept import KeptEvents
from roamcast.services.kept_store import KeptStore
from roamcast.stacks import STACKS

from .case import FAULTS, ON_FULL_DISK, STRAINS, builds_tree, draw
from .ferry import with_ferry
from .trial import attempt


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 40))]
)
def test_the_default_stack_keeps_its_promises(seed):
    outcome = attempt(seed, "adaptive")
    assert not outcome.broken, outcome.report


# Heartbeats make a seed of those that build their own tree several times as dear.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("stack", "seed"),
    [
        (stack, seed)
        for stack in sorted(STACKS.keys() - {"adaptive"})
        for seed in range(3 if builds_tree(stack) else 6)
    ],
)
def test_every_other_stack_keeps_its_promises(stack, seed):
    outcome = attempt(seed, stack)
    assert not outcome.broken, outcome.report


FOUND = {
    "an event expires while its first fragment is on the air": (1276, "flood"),
    "an urgent event breaks the order of those around it": (1687, "adaptive"),
    "so does one that only a widened filter wants": (1476, "adaptive"),
    "a new kept event passes older ones to a local subscription": (1801, "adaptive"),
    "an event expires while its long frame is on the air": (1897, "adaptive"),
    "an expiring event seems older than its subscription": (1736, "adaptive"),
    "a link without neighbours blocks publish": (53, "flood"),
    "an event before the first peer vanishes": (19, "flood"),
    "a counter's wrap makes a stranger": (6, "flood"),
    "a proof from before the wrap admits again": (1005, "gossip"),
    "an evicted origin starts chance twice": (1027, "adaptive"),
    "probes miss a subscriber that wants few events": (2037, "flood"),
    "an old proof looks fresh after a stall": (4527, "adaptive"),
    "a twin's reboot costs the other its link": (1100, "tree"),
    "probes pass over what a leaf wants": (1335, "semiprobabilistic"),
    "a subscriber with no route takes up the window": (133, "adaptive"),
    "a subscriber that is long gone holds up the publisher": (309, "adaptive"),
    "a delayed proof readmits a neighbour at an old counter": (1517, "adaptive"),
    "push answers with a large event until the channel is full": (4022, "adaptive"),
    "an event that is recovered from its publisher overtakes": (125, "adaptive"),
    "an event that an urgent one displaces passes for refused": (200, "adaptive"),
    "a reply is not tried over a link that is in doubt": (472, "adaptive"),
    "spaced fragments are asked for, which spaces them more": (475, "adaptive"),
    "events that may give way take up room until they do": (211, "adaptive"),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", FOUND)
def test_a_seed_that_once_failed_passes(fault):
    outcome = attempt(*FOUND[fault], ferry=False)
    assert not outcome.broken, outcome.report


def test_a_seed_replays_frame_for_frame():
    first, second = [], []
    for lines in (first, second):
        attempt(3, trace=lines.append)
    assert len(first) > 100
    assert first == second


def test_seeds_reach_every_stack_and_fault():
    cases = [draw(seed) for seed in range(300)]
    assert {case.stack for case in cases} == set(STACKS)
    assert {fault for case in cases for fault in case.faults} == {*FAULTS, *STRAINS}


def nothing(*_):
    pass


def always(*_):
    return True


def match_all(matcher, attrs):
    return [1]


def believe_any_proof(neighbours, payload, link, about_us=Neighbours._about_us):
    return [(True, flags, share) for _, flags, share in about_us(neighbours, payload, link)]


def add_as_new(copies, event, add=Copies.add):
    held = add(copies, event)
    held.born = copies.time.now() - 1
    return held


def is_ferried(case):
    """And without the hour's patience that a wiped carrier gets."""
    return "ferry" in with_ferry(case).faults and case.steps[-1].at < 3_600_000


SABOTAGE = {
    "forgets deliveries in a crash": ("at most once", Delivered, "restore", nothing),
    "delivers every copy": ("at most once", Ledger, "add", always),
    "ignores filters": ("only matching", Matcher, "match", match_all),
    "has one boot for ever": ("no nonce twice", node, "draw_origin", lambda *_: bytes(12)),
    "accepts old counters": ("no replay", Neighbour, "accept", always),
    "accepts old proofs": ("no replay", Neighbours, "_about_us", believe_any_proof),
    "never evicts": ("tables within caps", Ledger, "_evict", always),
    "has no budget": ("airtime budget", Link, "charge", nothing),
    "doubts nobody": ("no one-way route", Graph, "_doubt", nothing),
    "loses kept events in a crash": ("kept delivery", KeptStore, "restore", nothing),
    "carries nothing": ("carried delivery", Cargo, "take", nothing),
    "dates a copy by its arrival": ("true age", Copies, "add", add_as_new),
    "relays nothing": ("delivery", Custody, "on_copy", nothing),
    "never looks back": ("the account balances", History, "look_back", nothing),
    "drops in silence": ("the account balances", Context, "drop", nothing),
    "ignores a failed save": ("at most once", Node, "report_stored", nothing),
    "starts slowly": ("comeback", Trickle, "reset", nothing),
    "raises in a timer": ("no exception", KeptEvents, "_tick", lambda keep: 1 / 0),
}


def reads_on_a_full_disk(case):
    """With a plain subscription, which has an event as soon as the node delivers it."""
    made = [step.arguments for step in case.steps if step.verb == "subscribe"]
    return any(name == ON_FULL_DISK and not named for _, name, _, named in made)


# What a case needs for the rarer flaws to show. Picking such seeds saves running the others.
SUITS = {
    "forgets deliveries in a crash": lambda case: "crash" in case.faults,
    "loses kept events in a crash": lambda case: {"crash", "partition"} <= set(case.faults),
    "accepts old proofs": lambda case: {"crash", "replay"} <= set(case.faults),
    "has no budget": lambda case: (
        case.bitrate < 1e6 and case.mtu < 1400 and "host" in case.profiles
    ),
    "carries nothing": is_ferried,
    "dates a copy by its arrival": is_ferried,
    "never looks back": lambda case: "burst" in case.faults,
    "ignores a failed save": reads_on_a_full_disk,
    "doubts nobody": lambda case: "one-way" in case.faults and case.healed > 120_000,
}
# Where to start the search, for a flaw that shows in one suitable seed of about forty.
FIRST_SEEDS = {"doubts nobody": 472}


@pytest.mark.slow
@pytest.mark.parametrize("flaw", SABOTAGE)
def test_the_referee_notices_a_core_that(flaw, monkeypatch):
    promise, owner, name, replacement = SABOTAGE[flaw]
    monkeypatch.setattr(owner, name, replacement)
    suits = SUITS.get(flaw, always)
    first = FIRST_SEEDS.get(flaw, 0)
    for seed in (seed for seed in range(first, first + 2000) if suits(draw(seed, "adaptive"))):
        outcome = attempt(seed, "adaptive", ferry=suits is is_ferried)
        if outcome.broken == promise:
            assert f"python -m tests.faults {seed} --stack adaptive" in outcome.report
            return
    pytest.fail(f"no seed broke the promise '{promise}'")
