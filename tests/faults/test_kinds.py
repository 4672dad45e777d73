"""Proof that each check on order, expiry, `latest` and replies notices a core that misbehaves."""

import pytest

from roamcast.routing.adaptive.carrier import Carrier
from roamcast.routing.adaptive.jobs import Jobs
from roamcast.services import order
from roamcast.services.newest import Newest
from roamcast.services.owed import Owed
from roamcast.services.requests import Requests
from roamcast.wire.event import LIFETIME, Event

from .case import QUIET, draw
from .trial import attempt


def judging(values, verdict, note=Newest.note):
    """`Newest.note` with a fixed verdict, on values or on a publisher's events."""

    def biased(newest, number, series, event):
        return (
            verdict if (series == event.latest) == values else note(newest, number, series, event)
        )

    return biased


def live_on(event, read=Event._read_options):
    read(event)
    event.life = LIFETIME


def giving_up_as(reason):
    def outdated(custody, job):
        if job.event.urgent:
            custody.jobs.close(job, reason)
        return not job.pending

    return outdated


def deliver_twice(requests, reply, deliver=Requests._deliver):
    deliver(requests, reply)
    requests.subscriptions.deliveries += requests.subscriptions.deliveries[-1:]


def deliver_slowly(requests, reply, deliver=Requests._deliver):
    requests.clock.after(5000, lambda: deliver(requests, reply))


def options(case, since=0):
    """Of the events that are published from some time on, each with how long it is kept."""
    steps = [s.arguments for s in case.steps if s.verb == "publish" and s.at >= since]
    return [each[3] | {"keep": each[2]} for each in steps if len(each) > 3]


def uses(name, since=lambda case: 0):
    return lambda case: sum(bool(each.get(name)) for each in options(case, since(case))) > 2


def calm(case):
    return case.healed + QUIET


def has(*faults):
    return lambda case: set(faults) <= set(case.faults)


def retains(case):
    return any(each["keep"] and "latest" in each for each in options(case))


def cramped_and_urgent(case):
    """Only the account is asked of such a network, so no other check comes first."""
    return not case.must_deliver and uses("urgent")(case)


def unsettled_calm(case):
    return any(step.verb == "weather" and step.at > calm(case) for step in case.steps)


# The promise, what is replaced and by what, and the cases in which that can show.
SABOTAGE = {
    "marks nothing late": ("marked late", Newest, "note", judging(False, True), has("reordering")),
    "marks all late": ("marked late", Newest, "note", judging(False, False), has()),
    "waits too long": ("held 2 s at most", order, "ORDER_WAIT", 2200, has("loss", "reordering")),
    "waits for nothing": ("in order", order, "ORDER_WAIT", 0, unsettled_calm),
    "ignores expiry": ("never expired", Event, "_read_options", live_on, uses("expires")),
    "takes any value for new": (
        "no older value",
        Newest,
        "note",
        judging(True, True),
        lambda case: has("reordering")(case) and uses("latest")(case),
    ),
    "takes any value for old": (
        "newest value",
        Jobs,
        "superseded",
        lambda _, event: bool(event.latest and not event.delayed()),
        uses("latest", calm),
    ),
    "gives a node a value once": (
        "last known value",
        Owed,
        "_lacking_value",
        lambda _, event, numbers, lacking: lacking,
        retains,
    ),
    "gives a value with each copy": (
        "at most once",
        Owed,
        "_lacking_value",
        lambda _, event, numbers, lacking: numbers,
        retains,
    ),
    "calls a loss superseded": (
        "the account balances",
        Carrier,
        "_outdated",
        giving_up_as("superseded"),
        cramped_and_urgent,
    ),
    "calls a loss expired": (
        "the account balances",
        Carrier,
        "_outdated",
        giving_up_as("expired"),
        cramped_and_urgent,
    ),
    "takes any reply": ("only to the asker", Requests, "take", Requests._deliver, has()),
    "repeats replies": ("one reply once", Requests, "_deliver", deliver_twice, uses("timeout")),
    "sits on replies": ("reply in time", Requests, "_deliver", deliver_slowly, uses("timeout")),
    "sends no reply": (
        "a reply arrives",
        Carrier,
        "send_back",
        lambda *_: None,
        uses("timeout", calm),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("flaw", SABOTAGE)
def test_the_referee_notices_a_core_that(flaw, monkeypatch):
    promise, owner, name, replacement, suits = SABOTAGE[flaw]
    monkeypatch.setattr(owner, name, replacement)
    seeds = (seed for seed in range(1000) if suits(draw(seed, "adaptive")))
    assert any(attempt(seed, "adaptive", ferry=False).broken == promise for seed in seeds)
