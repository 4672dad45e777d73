"""Frames of every stack, of trial control and of leaves, and the packets that carry them."""

import json
from hashlib import sha256

from files import Memory, content
from roamcast.wire.frame import describe
from roamcast_radio import espnow, layers, pcap
from roamcast_runtime.topics import CALL, MARK, PLAN, SET
from roamcast_tools.field.trial.plan import Plan
from samples import KEYS, READING

from .. import recordings
from ..recordings import Air, new_leaf

# How each event differs from the usual, and which frames are lost while it travels.
_EVENTS = [
    ({}, ()),
    ({"tags": [1]}, ()),  # only to be passed on
    ({"keep": 60_000}, ()),
    ({"raw": bytes(250)}, ("c", "fragment", 1)),
    ({}, ("b", "event", 1)),
    ({}, ("c", "event", 1)),
    ({}, ()),
    ({}, ("c", "event", 100)),  # more than any router repeats, so that a recovery must act
]


def write(out, written, machine):
    (out / "stacks").mkdir()
    for name, (stack, options) in recordings.variants().items():
        _routing(out / f"stacks/{name}.txt", stack, options, sealed=True)
    _routing(out / "stacks/open.txt", "adaptive", {}, sealed=False)
    _orders(out / "orders.txt")
    _file(out / "file.txt")
    _kinds(out / "kinds.txt")
    _carrying(out)
    _leaf(out)
    _captures(out)


def _routing(path, stack, options, sealed):
    # Trees take time to grow, whereas `adaptive` sends frequent digests only while it is young.
    air = Air(stack, options, sealed).join(*"abc").run(2700 if stack == "adaptive" else 8000)
    for number, (changes, loss) in enumerate(_EVENTS, 1):
        air.lose = _losing(air["a"].shared.ciphers, *loss)
        air.publish("a", **{"n": number, "tags": [1, 2]} | changes)
        air.run(400)
    recordings.write(path, air.run(4000), stack=stack, options=options, sealed=sealed)


def _losing(ciphers, victim=None, kind=None, count=0):
    """Loses so many frames with a kind of message, on their way to a node from the one before."""
    losses = iter(range(count))

    def lose(receiver, frame):
        told = describe(frame, ciphers)
        onward = receiver == victim and told["node"] == "abc".index(victim)
        return onward and kind in told["kinds"] and next(losses, None) is not None

    return lose


def _orders(path):
    air = Air("adaptive", {}, True).join(*"ab").run(2000)
    air.subscribe("a", "roamcast = 'telemetry' OR roamcast = 'trial' OR roamcast = 'set'")
    air.post("a", CALL, [100, [], ["flood", "oak"]], 5000, serial=11)
    air.run(7000).post("a", MARK, "gate opened", 5000, serial=12)
    plan = Plan(name="sample", stacks=("adaptive",), lead=1, warmup=1, duration=2, drain=1)
    air["a"].advance(air.now)
    air.agents["a"].notices.post(PLAN, plan.encode([1, 2]), 1000 * plan.seconds, 13)
    air.run(5500).post("a", SET, [[2], {"log": "brief"}], 5000, serial=14)
    recordings.write(path, air.run(1000), stack="adaptive", options={}, sealed=True)


def _file(path):
    """`c` fetches a file from `a`."""
    air = Air("adaptive", {}, True).join(*"abc").run(3000)
    data = content(2000)
    for node in air.nodes.values():
        node.advance(air.now)
    air["a"].files().serve(sha256(data).digest(), len(data), Memory(data))
    air["c"].files().fetch(sha256(data).digest(), len(data), Memory(), lambda _: None)
    recordings.write(path, air.run(3000), stack="adaptive", options={}, sealed=True)


def _kinds(path):
    """An event with each option, and a request that `c` answers."""
    air = Air("adaptive", {}, True).join(*"abc").run(3000)
    for number, option in enumerate(({"urgent": True}, {"expires": 9000}, {"latest": "x"}), 1):
        air["a"].publish({"n": number, "tags": [1, 2]}, air.now, **option)
        air.run(400)
    air["a"].request({"n": 4, "tags": [1, 2]}, air.now, 5000, False)
    air["c"].reply(air.run(400).got("c")[-1].token, {"n": 5}, air.now)
    recordings.write(path, air.run(1000), stack="adaptive", options={}, sealed=True)


def _carrying(out):
    """`b` leaves `c`, meets `a`, and is handed a last known value for `c`."""
    air = Air("adaptive", {}, True).join(*"abc").run(3000)
    air.cut(*"ab")
    air.cut(*"bc")
    air["a"].publish({"n": 1, "tags": [1]}, air.now, 3_600_000, latest="x")
    air.run(40_000).join(*"ab").run(5000)
    recordings.write(out / "carrying.txt", air, stack="adaptive", options={}, sealed=True)
    saved = {key.hex(): value.hex() for key, value in sorted(air.stored["b"].items())}
    (out / "carrier.json").write_text(json.dumps(saved, indent=1) + "\n")


def _leaf(out):
    """A wake with a parent in range, then one without."""
    air = Air("adaptive", {}, True)
    air.boot("b")
    air.run(1000)
    leaf = new_leaf(air.now)
    leaf.publish({"n": 1, "tags": [2]}, air.now)
    answers = []
    while leaf.due is not None:
        air.in_flight.append(("b", "radio", leaf.transmit(air.now), "leaf"))
        del air.frames[:]
        air.run(35)
        answers += [frame for *_, frame in air.frames if leaf.receive(frame, air.now)]
    (out / "answers.txt").write_text("".join(frame.hex() + "\n" for frame in answers))
    recordings.write(out / "leaf.txt", air, stack="adaptive", options={}, sealed=True)
    leaf = new_leaf(60_000, leaf.memory.encode(air.now))
    leaf.publish({"n": 2}, 60_000)
    (out / "rtc-memory").write_bytes(leaf.memory.encode(60_250))


def _captures(out):
    air = Air("flood", {}, True).join(*"ab").run(1000)
    air.publish("a", **READING)
    frame = next(f for *_, f in air.run(100).frames if describe(f, KEYS.ciphers())["events"])
    with pcap.PcapWriter(out / "packet.pcap") as capture:
        capture.write_frame(1.5, frame)
    with pcap.PcapWriter(out / "espnow.pcap", pcap.RADIOTAP) as capture:
        framing = espnow.Framing(bytes(layers.espnow_broadcast("02:00:00:00:00:01")))
        capture.write(1.5, framing.pack(frame))
