"""Promise 5: only key holders take part."""

import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from nodes import roamcast, wait_for
from roamcast.wire.frame import describe
from roamcast_host.keys import read_keys

pytestmark = pytest.mark.slow


def dropped(node, reason):
    return node.status()["drops"].get(reason, 0)


def test_a_stranger_neither_gives_nor_gets_events(field, machine):
    member, relay = field.node(0), field.node(1)
    stranger = field.node(2, key=field.keygen("other.key"))
    inside = machine.subscriber(relay, "TRUE")
    machine.subscriber(stranger, "TRUE")
    machine.subscriber(member, "TRUE")
    stranger.publish(keep=600, text="from outside")
    assert member.publish(text="a secret") == inside.event()["id"]
    assert relay.publish(text="a secret") == inside.event()["id"]
    wait_for(lambda: dropped(relay, "other_key") >= 3 and dropped(stranger, "other_key") >= 3)

    assert [each["id"] for each in relay.status()["neighbours"]] == [0]
    assert relay.status()["counters"]["delivered"] == 2
    outside = stranger.status()
    assert (outside["neighbours"], outside["routes"]) == ([], [])
    assert outside["counters"]["delivered"] == 1  # its own


def test_no_attribute_shows_on_the_air_and_no_key_in_a_log(field, machine):
    air = field.tap(1, "left")
    publisher, sink = field.node(0), field.node(1)
    subscriber = machine.subscriber(sink, "TRUE")
    event = publisher.publish(text="a secret")
    assert subscriber.event()["id"] == event
    keys = read_keys(field.key)
    wait_for(lambda: any(event in describe(f, keys.ciphers())["events"] for f in air.frames))
    assert not any(b"secret" in frame for frame in air.frames)
    for node in (publisher, sink):
        shown = f"{node.records()} {node.status()} {node.command.messages}"
        assert keys.current.hex() not in shown


@pytest.mark.parametrize("with_state", [True, False], ids=["with state", "without"])
def test_a_recording_played_again_does_nothing_even_after_a_kill(field, machine, with_state):
    microphone, speaker = field.tap(1, "left"), field.tap(0, "right")
    publisher, sink = field.node(0), field.node(1)
    subscriber = machine.subscriber(sink, "TRUE")
    machine.subscriber(publisher, "TRUE")  # so that the recording offers a route
    published = {publisher.publish(keep=keep, n=1) for keep in (0, 0, 600)}
    assert {subscriber.event()["id"] for _ in published} == published
    wait_for(lambda: sink.status()["routes"])
    ciphers = read_keys(field.key).ciphers()

    def recorded(part):
        return {each for frame in microphone.frames for each in describe(frame, ciphers)[part]}

    wait_for(lambda: published <= recorded("events") and {"heard", "routes"} <= recorded("kinds"))
    publisher.kill()
    recording = microphone.frames[:]

    speaker.play(recording)
    wait_for(lambda: dropped(sink, "replay") >= len(recording))
    assert sink.status()["counters"]["delivered"] == len(published)

    field.reboot(sink, with_state)
    subscriber.wait_to_say("subscribed again")
    for times in (1, 2, 3):  # the later ones also answer the challenges that the first brings
        sent = len(speaker.frames)
        speaker.play(recording)
        wait_for(lambda times=times: dropped(sink, "stranger") == times * len(recording))
        wait_for(lambda sent=sent: len(speaker.frames) > sent)
    status = sink.status()
    assert (status["neighbours"], status["routes"]) == ([], [])
    assert status["counters"].keys().isdisjoint({"rx", "delivered"})


def test_clones_of_one_card_share_no_nonce_and_both_are_heard(field, machine):
    taps = [field.tap(1, "left"), field.tap(1, "right")]
    original = field.node(0, id=7, name="card")
    kept = original.publish(keep=600, n=0)
    original.kill()
    shutil.copytree(
        original.state, machine.folder / "copy", ignore=shutil.ignore_patterns("*.sock")
    )
    original.start()
    clone, middle = field.node(2, id=7, name="copy"), field.node(1)

    subscriber = machine.subscriber(middle, "TRUE")
    assert subscriber.event()["id"] == kept  # which both of them hold

    def reported():
        published = {node.publish(n=1) for node in (original, clone)}
        assert {subscriber.event()["id"] for _ in range(2)} == published
        return middle.status()["twins"] == [7]

    wait_for(reported)
    ciphers = read_keys(field.key).ciphers()
    frames = [describe(frame, ciphers) for tap in taps for frame in tap.frames[:]]
    assert len({frame["boot"] for frame in frames if frame["counter"] == 0}) >= 2
    assert len({(f["boot"], f["link"], f["counter"]) for f in frames}) == len(frames)


def test_the_key_changes_node_by_node_while_every_event_arrives(field, machine):
    files = [shutil.copy(field.key, machine.folder / f"{place}.key") for place in range(3)]
    first_key = shutil.copy(field.key, machine.folder / "first.key")
    nodes = [field.node(place, key=file) for place, file in enumerate(files)]
    subscriber = machine.subscriber(nodes[2], "TRUE")
    done, delivered = threading.Event(), []

    def flow():
        while not done.is_set():
            assert nodes[0].publish(n=len(delivered)) == subscriber.event()["id"]
            delivered.append(None)

    with ThreadPoolExecutor(1) as pool:
        flowing = pool.submit(flow)
        try:
            for step in ("--add", "--promote", "--retire"):
                assert roamcast("keygen", field.key, step).returncode == 0
                for node, file in zip(nodes, files, strict=True):
                    shutil.copy(field.key, file)
                    node.command.process.send_signal(signal.SIGHUP)
                    wanted = read_keys(field.key).fingerprints()
                    wait_for(lambda node=node, wanted=wanted: node.status()["keys"] == wanted)
                    enough = len(delivered) + 3
                    wait_for(lambda enough=enough: len(delivered) >= enough or flowing.done())
        finally:
            done.set()
        flowing.result()
    assert not any(dropped(node, "other_key") for node in nodes)

    nodes[0].kill()
    outdated = field.node(0, name="outdated", key=first_key)
    wait_for(lambda: dropped(nodes[1], "other_key") and dropped(outdated, "other_key"))
    assert outdated.status()["neighbours"] == []
