"""Flows and kinds of delivery, as a scenario writes them."""

import pytest

from roamcast.errors import Refused
from roamcast_tools.scenario.backlog import Backlog
from roamcast_tools.scenario.expect import missed
from roamcast_tools.scenario.plan import Publish
from scenarios import RADIO, actions, line, plan_of


def publishing(folder, keys, rest=""):
    workload = f'[workload]\nmodel = "custom"\npublish = [{{rate = 1, fields = {{}}, {keys}}}]\n'
    return plan_of(folder, f"{line(2)}{RADIO}{workload}{rest}")


def test_an_entrys_events_carry_its_name_and_options(tmp_path):
    plan = publishing(tmp_path, 'name = "Stop", urgent = true, expires = 1.5, latest = "x"')
    labels = {"flow": "Stop", "urgent": True, "expires": 1500, "latest": "x"}
    assert actions(plan, Publish)[0].labels() == labels
    assert plan.flows == ("Stop",)


@pytest.mark.parametrize(
    ("keys", "rest", "cause"),
    [
        ("urgent = 1", "", "urgent: must be true or false"),
        ("expires = 86401", "", "expires: must be a number from 0 to 86,400"),
        ("expires = 0.0001", "", "expires: must be at least 0.001"),
        ("latest = true", "", "latest: must be text"),
        (f'latest = "{"é" * 33}"', "", "latest: .* up to 64 bytes"),
        ('name = "a\\nb"', "", "name: must be 1 to 64 printable"),
        ("urgent = true", "[groups.g]\nids = [1]\nsleep = 60", "urgent: node 1 is a leaf"),
        ('name = "stop"', "[expect]\nflows.stpo.events = 1", "flows.stpo: .* did you mean 'stop'"),
        ('name = "a"', "[expect]\nflows.a.frames = 1", "expect.flows.a.frames: unknown metric"),
        ('name = "a"', "[expect]\nflows.a.delivery = 95", "write 95% as 0.95"),
        ('name = "a"', "[expect]\nflows.a = 1", "expect.flows.a: must be a table"),
        ('name = "a"', "[expect]\nflows = 1", "expect.flows: must be a table"),
    ],
)
def test_a_mistake_is_named(tmp_path, keys, rest, cause):
    with pytest.raises(Refused, match=cause):
        publishing(tmp_path, keys, rest)


@pytest.mark.parametrize(
    ("text", "misses"),
    [
        ('flows."A.b" = {delivery = 0.5, latency_ms.p95 = 70}', []),
        ('Flows."A.b".Delivery = 0.9', ["flows.A.b.delivery is 0.5, below 0.9"]),
        ('"flows.A.b.latency_ms.p95" = 60', ["flows.A.b.latency_ms.p95 is 70, above 60"]),
        ('flows."A.b".value_age_ms.p50 = 1', ["flows.A.b.value_age_ms.p50 is unknown in this run"]),
    ],
)
def test_a_flow_is_held_to_its_thresholds(tmp_path, text, misses):
    expect = publishing(tmp_path, 'name = "A.b"', f"[expect]\n{text}").expect
    result = {"flows": {"A.b": {"delivery": 0.5, "latency_ms": {"p95": 70}}}}
    assert missed(expect, result) == misses


def test_waiting_events_overtake_replace_and_expire():
    lost, left = [], []
    backlog = Backlog(lambda: lost.append(1))
    kinds = [{"latest": "a"}, {"latest": "b"}, {"expires": 100}, {"expires": 500}, {}]
    kinds += [{"latest": "a"}, {"urgent": True}, {"latest": "b", "urgent": True}]
    for number, options in enumerate(kinds):
        backlog.add(Publish(number, 0, {}, **options), 1000)
    while first := backlog.first(1100):
        left.append((first[0].at, first[1]))
        backlog.pop()
    assert left == [(6, 0), (7, 0), (5, 0), (3, 400), (4, 0)]
    assert len(lost) == 3
