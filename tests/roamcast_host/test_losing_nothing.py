"""On real daemons: what a node has accepted or receipted arrives, or is counted and told."""

import resource
import signal
from itertools import islice

import pytest

from nodes import PATIENCE, free_ports, refusal, roamcast, udp_link, wait_for
from roamcast_host import moments
from roamcast_host.client import Client, NotStored
from roamcast_host.moments import Moment
from roamcast_host.store import MOST_BYTES, Store

pytestmark = pytest.mark.slow
HOUR = 3600


def pair(machine, *words):
    nodes = machine.pair(["--open"], ["--open", *words])
    nodes[0].wait_for_neighbours(nodes[1])
    return nodes


def publish(node, count, keep=0, **attrs):
    with Client(node.state) as client:
        return list(client.publish_all(({"n": n} | attrs for n in range(count)), keep))


def archive(node):
    """Makes a named subscription that nobody reads."""
    with Client(node.state) as client:
        client.subscribe("TRUE", name="archive")


def named(node):
    return node.status()["named"][0]


def read_until(node, last, name="archive"):
    """Reads and acknowledges a named subscription's events, until they satisfy `last`."""
    events = []
    with Client(node.state) as client:
        subscription = client.subscribe("TRUE", name=name)
        while not (events and last(events)):
            events.append(subscription.get(PATIENCE))
            subscription.ack(events[-1])
    return events


def limit_files(node, size):
    resource.prlimit(node.command.process.pid, resource.RLIMIT_FSIZE, (size, -1))


def test_the_hold_is_not_limited_to_a_count_of_events(machine):
    node = machine.lone_node("--log=off")
    archive(node)
    publish(node, 12_000)
    assert (named(node)["held"], named(node)["dropped"]) == (12_000, 0)


def test_a_full_hold_gives_up_live_events_and_leaves_kept_ones_with_their_publisher(machine):
    sensor, base = pair(machine, "--hold", 20)
    archive(base)
    wait_for(lambda: sensor.status()["routes"])
    kept = publish(sensor, 100, HOUR)
    wait_for(lambda: base.status()["drops"].get("subscription_full"))
    publish(base, 50)
    events = read_until(base, lambda events: len(events) == 100)
    assert sorted(event.id for event in events) == sorted(kept)
    assert sum(event.missed for event in events) == 50


@pytest.mark.parametrize("local", [False, True])
def test_a_look_takes_no_kept_event_from_a_named_subscription_nor_one_from_another(machine, local):
    sensor, base = [machine.lone_node()] * 2 if local else pair(machine)
    kept = publish(sensor, 20, HOUR)
    with Client(base.state) as client:
        assert len(list(islice(client.subscribe("TRUE"), 20))) == 20
        for name in ("first", "second"):
            events = read_until(base, lambda events: len(events) == 20, name)
            assert sorted(event.id for event in events) == sorted(kept)


def test_a_stopping_node_lets_its_events_leave(machine):
    sensor, base = pair(machine)
    archive(base)
    wait_for(lambda: sensor.status()["routes"])
    publish(sensor, 200, pad="x" * 1000)
    assert sensor.command.stop() == 0
    wait_for(lambda: named(base)["held"] == 200)


def test_a_stopping_node_names_the_events_that_nobody_took(machine):
    sensor, base = pair(machine)
    archive(base)
    wait_for(lambda: sensor.status()["routes"])
    base.kill()
    ids = publish(sensor, 5)
    sensor.command.stop()
    assert "stopped with 5 events that nobody took" in "".join(sensor.command.messages)
    assert [r["event"] for r in sensor.records() if r.get("reason") == "stopped"] == ids


def test_kept_events_that_a_named_subscription_here_has_stored_make_room(machine):
    node = machine.lone_node("--profile=board")
    archive(node)
    with Client(node.state) as client:
        for n in range(100):
            client.publish({"n": n}, keep=HOUR, wait=False)
    assert named(node)["held"] == 100


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_held_events_that_a_full_disk_refused_are_missed_after_a_restart(machine, ending):
    node = machine.lone_node()
    archive(node)
    publish(node, 3)
    limit_files(node, 0)
    publish(node, 50)
    node.command.stop(ending)
    node.start()
    node.publish(n=-1)
    assert [e.missed for e in read_until(node, lambda events: len(events) == 4)] == [0, 0, 0, 50]
    assert not list(node.state.glob("unstored.*"))


@pytest.mark.parametrize("name", [None, "archive"])
def test_a_kept_event_is_neither_delivered_nor_receipted_until_it_is_stored(machine, name):
    sensor, base = pair(machine)
    with Client(base.state) as client:
        subscription = client.subscribe("TRUE", name)
        wait_for(lambda: sensor.status()["routes"])
        limit_files(base, 0)
        kept = publish(sensor, 10, HOUR)
        wait_for(lambda: base.status()["drops"].get("not_stored"))
        assert subscription.get(0) is None
        base.command.stop()
        base.start()
        assert sorted(subscription.get(PATIENCE).id for _ in kept) == kept
        marker = base.publish(n=-1)
        assert subscription.get(PATIENCE).id == marker


def test_a_new_named_subscription_is_confirmed_only_once_it_is_stored(machine):
    node = machine.lone_node()
    limit_files(node, 0)
    with pytest.raises(NotStored, match="won't outlast a restart"):
        archive(node)


@pytest.mark.parametrize("rebooted", [False, True])
def test_a_kept_events_age_includes_the_time_that_its_holder_was_off(machine, rebooted):
    node = machine.lone_node()
    node.publish(keep=60, n=1)
    node.command.stop()
    boot, monotonic, _ = moments.now()
    store = Store(node.state / "state")
    stopped = f'["{"another" if rebooted else boot}", {monotonic - 1000 * HOUR}, null]'
    store.update({b"moment": stopped.encode()})
    store.close()
    node.start()
    (event,) = read_until(node, bool)
    assert event.age_bound == rebooted
    assert event.age_ms >= (monotonic if rebooted else 1000 * HOUR)


def test_the_time_of_day_spans_a_reboot_only_if_it_was_synchronised_at_both_ends():
    then = Moment("one", 90_000, 1_000_000)
    assert moments.elapsed(then, Moment("two", 5000, 1_060_000)) == (60_000, False)
    assert moments.elapsed(then, Moment("two", 5000, None)) == (5000, True)
    assert moments.elapsed(then, Moment("two", 5000, 999_000)) == (5000, True)


@pytest.mark.parametrize("times", [(43.9, None), (43, 1.5), ("43", None), (-(2**70), None)])
def test_a_damaged_moment_is_refused(times):
    with pytest.raises(TypeError, match="whole milliseconds"):
        moments.restored("one", *times)


def test_an_event_can_be_published_with_the_age_that_it_has_already(machine):
    sensor, base = pair(machine)
    archive(base)
    with Client(sensor.state) as client:
        client.publish({"n": 1}, age_ms=45_000)
    assert read_until(base, bool)[0].age_ms >= 45_000


def test_a_state_file_past_the_limit_is_refused_and_left_alone(machine):
    node = machine.lone_node()
    node.command.stop()
    with (node.state / "state").open("r+b") as state:
        state.truncate(MOST_BYTES * 3 // 2)
    done = roamcast("node", "--state", node.state, "--open", "--link", udp_link(*free_ports(2)))
    assert "has 1536 MiB, and a node's state has at most 1024" in refusal(done)
    assert (node.state / "state").stat().st_size == MOST_BYTES * 3 // 2


def test_pub_says_why_it_waits(machine):
    node = machine.lone_node("--profile=board")
    publish(node, 64, HOUR)
    pub = machine.command("pub", "--state", node.state, "--keep", HOUR, "n=64")
    pub.wait_to_say("waiting, since 64 kept events wait for a subscriber")


def test_restarts_soon_after_a_full_disk_repeat_no_live_event(machine):
    sensor, base = pair(machine)
    archive(base)
    wait_for(lambda: sensor.status()["routes"])
    limit_files(base, 0)
    publish(sensor, 5)
    read_until(base, lambda events: len(events) == 5)
    wait_for(lambda: not named(base)["held"])
    for _ in range(2):
        base.command.stop()
        base.start()
    sensor.wait_for_neighbours(base)
    wait_for(lambda: base.status()["boot"][:8] in str(sensor.status()["routes"]))
    marker = sensor.publish(n=-1)
    assert read_until(base, bool)[0].id == marker
