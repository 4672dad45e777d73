from network import Network, cipher
from portable import raises
from roamcast.errors import Busy
from roamcast.link.links import LAST_COUNTER
from roamcast.wire import kinds
from roamcast.wire.frame import airtime_us, pack, seal


def pair(**settings):
    net = Network(**settings).join("a", "b")
    net.subscribe("b")
    return net.run(3000)


def test_events_that_wait_together_share_a_frame():
    net = pair()
    for n in range(10):
        net.publish("a", n=n)
    assert [len(record["events"]) for record in net.run(1000).sent("event")] == [10]


def test_a_point_to_point_frame_holds_one_event_and_none_goes_back():
    net = Network(stack="flood", broadcast=False).join(*"abcd").run(3000)
    net.subscribe("d")
    net.publish("a", n=1)
    net.publish("a", n=2)
    assert [len(record["events"]) for record in net.run(1000).sent("event")] == [1] * 6
    assert net.received("d") == [1, 2]


def test_a_withdrawn_message_is_not_sent():
    net = pair()
    (message,) = net["a"].stacks[0].link.send(kinds.OVERLAY, b"x", 100)
    message.withdraw()
    assert net.run(1000).sent("overlay") == []


def test_bad_frames_are_counted_and_the_node_goes_on():
    net = pair()
    a, b = net["a"], net["b"]
    net.publish("a", n=1)
    good = net.run(100).frames[-1][2]
    before = dict(b.status()["drops"])

    def forged(body, code=a.stacks[0].link.code):
        a.links[0].counter += 1
        return seal(0, code, a.context.origin, a.links[0].counter - 1, body, [cipher()])

    for frame in (
        good[:10],
        forged(b"\x00\x05abc"),
        forged(b"\x00\x03abc"),
        forged(b"\x0a\x03abc"),
        b"\x28" + good[1:],
        good[:-1] + bytes([good[-1] ^ 1]),
        forged(b"", code=0),
        forged(b"\x63\x00"),
    ):
        b.receive(b.links[0], frame, net.now)
    drops = {why: n - before.get(why, 0) for why, n in b.status()["drops"].items()}
    assert {why: n for why, n in drops.items() if n} == {
        "malformed": 4,
        "other_version": 1,
        "other_key": 1,
        "other_stack": 1,
        "unknown_kind": 1,
    }
    net.publish("a", n=2)
    assert net.run(1000).received("b") == [1, 2]


def hand(net, *messages):
    """Gives `b` one frame of `a`."""
    a, b = net["a"], net["b"]
    code, counter = a.stacks[0].link.code, a.links[0].counter
    a.shared.spend(a.links[0])
    b.receive(
        b.links[0], seal(0, code, a.context.origin, counter, pack(messages), [cipher()]), net.now
    )


def event(number, *slots):
    head = b"\7" * 12 + number.to_bytes(2, "big") + bytes([0, 0, 1, len(slots)])
    return kinds.EVENT, head + b"".join([bytes([len(s)]) + s for s in slots]) + b"\xa1\x61n\x05"


def test_a_bad_or_unknown_message_does_not_cost_the_rest_of_its_frame():
    net = pair(stack="flood")
    hand(net, (kinds.EVENT, b"short"), (99, b"new"), event(1))
    drops = net["b"].status()["drops"]
    assert (net.received("b"), drops["malformed"], drops["unknown_kind"]) == ([5], 1, 1)


def test_slots_that_a_later_release_adds_are_skipped():
    net = pair(stack="flood")
    hand(net, event(1, b"", b"", b"", b"", b"", b"", b"", b"new", b"newer"))
    assert net.received("b") == [5]


def test_a_kept_event_under_the_origin_of_live_ones_gets_its_receipt():
    net = pair(stack="flood")
    kept = b"\7" * 12 + b"\0\1" + bytes(4) + b"\0\1\0\0"
    hand(net, event(5000), event(5001, b"", b"", b"", kept))
    assert net.run(200).received("b") == [5, 5]
    assert len(net.sent("along")) == 1


def test_what_would_take_too_many_fragments_is_counted():
    net = pair(stack="flood", mtu=128)
    path = net["b"].context.handle + net["a"].context.handle
    hand(net, (kinds.ALONG, bytes([kinds.OVERLAY, 4]) + path + bytes(30_000)))
    assert net.run(200)["b"].status()["drops"]["too_large"] == 1
    net.publish("a", n=1)
    assert net.run(200).received("b") == [1]


def test_publish_is_held_back_from_the_moment_that_a_first_neighbour_comes():
    net = Network(stack="flood").join("a").run(5000).join("a", "b")
    net.subscribe("b")
    while not net["a"].status()["neighbours"]:
        net.run(1)
    taken = []
    with raises(Busy, "queue is full"):
        for n in range(1000):
            net.publish("a", n=n)
            taken.append(n)
    assert net.run(2000).received("b") == taken


def test_a_node_keeps_to_half_of_the_air():
    net = pair(stack="flood", log="off", ciphers=[])
    start = net.now
    while net.now < start + 4000:
        try:
            net.publish("a", fill=bytes(1000))
        except Busy:
            net.run(20)
    frames = [frame for time, sender, frame in net.frames if sender == "a" and time >= start]
    used = sum(airtime_us(len(frame), 1e6) for frame in frames) / 1000
    assert 1900 < used < 2000 + 200 + 10  # half of the time, the burst and one frame


def test_one_links_counter_running_out_leaves_the_others_counting():
    net = Network()
    net.boot("a", links=("one", "two"))
    one, two = net.run(10_000)["a"].links
    one.counter, before = LAST_COUNTER, two.counter
    net.run(4000)
    assert one.counter < before < two.counter


def test_what_is_attached_to_a_frame_never_keeps_an_event_out_of_it():
    net = pair(stack="flood", mtu=250)
    layer = net["a"].stacks[0].link
    layer.on_frame = lambda: layer.attach(kinds.ACK, bytes(60))
    for size in (190, 10):
        start = net.now
        net.publish("a", n=size, pad=bytes(size))
        first = min(
            net.run(100).sent(since=start), key=lambda record: (record["node"], record["t"])
        )
        assert first["kinds"] == (["event", "ack"] if size == 10 else ["event"])
    assert net.received("b") == [190, 10]
