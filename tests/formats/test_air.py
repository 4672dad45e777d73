"""A node of today among the nodes of an earlier release."""

import json

import pytest

from agents import Field
from roamcast.leaves.memory import Memory
from roamcast.wire import attrs, kinds
from roamcast.wire.frame import describe, split, unseal
from roamcast_gateway import readings
from roamcast_radio import espnow, packet
from samples import FOLDER, KEYS, READING, every, every_release, releases

from . import recordings
from .versions import RELEASE

MISREAD = {"malformed", "unknown_kind", "other_version", "other_key", "other_stack", "bad_notice"}
LAST_EVENT_MS = 4400  # from the end of a stack's recording; its frames to node 3 are lost
STACKS = [path for release in releases() for path in sorted(release.glob("air/stacks/*.txt"))]


def played(path):
    recorded, air = recordings.play(path)
    assert not MISREAD & set(air["b"].status()["drops"])
    return recorded, air


@pytest.mark.parametrize("path", STACKS, ids=lambda path: f"{path.parents[2].name}-{path.stem}")
def test_a_relay_delivers_and_passes_on_what_the_recorded_one_did(path):
    recorded, air = played(path)
    outcome = air.outcome()
    assert outcome["delivered"] == recorded["delivered"]
    assert set(outcome["delivered"]) >= {1, 3, 4, 6, 7, 8}  # 2 is not for it, and 5 was lost
    # After the outage, 3 proves itself by naming a frame's number, which today may be another's.
    before_outage = recordings.play(path, early=LAST_EVENT_MS)[1].outcome()
    assert before_outage["peers"] == recorded["peers"] == [1, 3] and 1 in outcome["peers"]
    assert set(outcome["sent"]) >= set(recorded["sent"]) != set()
    assert set(outcome["answered"]) >= set(recorded["answered"])


def test_this_release_has_a_recording_of_every_stack_and_every_kind_of_message():
    folder = FOLDER / RELEASE / "air"
    assert {path.stem for path in folder.glob("stacks/*")} == {*recordings.variants(), "open"}
    frames = [bytes.fromhex(line) for line in (folder / "answers.txt").read_text().split()]
    for path in {*folder.glob("stacks/*"), *folder.glob("*.txt")} - {folder / "answers.txt"}:
        frames += [frame for *_, frame in recordings.read(path)[1] if path.stem != "open"]
    messages = [each for frame in frames for each in split(unseal(frame, KEYS.ciphers())[4])]
    inner = {payload[0] for kind, payload in messages if kind == kinds.ALONG}
    known = {number for number in vars(kinds).values() if type(number) is int}
    assert {kind for kind, _ in messages} | inner == known


@every_release
def test_a_node_obeys_a_watch_a_roll_call_a_mark_a_plan_and_a_setting(release):
    _, air = played(release / "air/orders.txt")
    published = [record["attrs"] for record in air.logged("b", "publish")]
    own = {each["roamcast"]: each for each in published if "roamcast" in each}
    assert readings.report(own["telemetry"])["interval"] == 5
    assert (own["trial"]["call"], own["trial"]["lacks"]) == (11, ["oak"])
    assert [(r["mark"], r["text"]) for r in air.logged("b", "mark")] == [(12, "gate opened")]
    phases = [(r["name"], r["part"], r["elapsed"] // 1000) for r in air.logged("b", "phase")]
    parts = [("lead", 0), ("warmup", 1), ("measure", 2), ("drain", 4), ("over", 5)]
    assert phases == [("sample", *part) for part in parts]
    workload = [each for each in published if "patterns" in each]
    assert [(e["trial"], len(e["patterns"]), len(e["payload"])) for e in workload] == [
        (13, 9, 24)
    ] * 2
    assert own["set"] == {"roamcast": "set", "order": 14}
    assert not air["b"].journal.full


@every("air/file.txt")
def test_a_relay_fetches_a_file_and_passes_it_on(path):
    _, air = played(path)
    assert air["b"].status()["counters"]["blocks"] == 10  # 2,000 bytes, three cells at a time


@every("air/kinds.txt")
def test_a_relay_reads_each_kind_of_delivery_and_passes_a_reply_back(path):
    recorded, air = played(path)
    marks = [(e.urgent, e.expires, bool(e.latest), bool(e.token)) for e in air.got("b")]
    assert marks == [(1, 0, 0, 0), (0, 9000, 0, 0), (0, 0, 1, 0), (0, 5000, 0, 1)]
    assert air.outcome()["sent"] == recorded["sent"]
    assert [event.split("-")[0] for event in recorded["sent"]] == [*"11113"]


@every("air/carrying.txt")
def test_a_carrier_takes_the_copy_that_it_is_handed(path):
    assert played(path)[1]["b"].status()["carried"] == 1


@every("air/carrier.json")
def test_a_carrier_resumes_with_its_copy(path):
    field, saved = Field(), json.loads(path.read_text())
    field.stored["carrier"] = {bytes.fromhex(key): bytes.fromhex(saved[key]) for key in saved}
    field.join("carrier", "subscriber").subscribe("subscriber", "tags CONTAINS 1")
    [value] = field.run(15_000).got("subscriber")
    assert (value.source, value.attrs["n"], bool(value.latest)) == (1, 1, True)


@every_release
def test_a_parent_takes_a_leafs_reading(release):
    _, air = played(release / "air/leaf.txt")
    [reading] = air.got("b")
    assert (reading.source, reading.attrs) == (9, {"n": 1, "tags": [2], "interval": 60})


@every_release
def test_a_leaf_takes_its_parents_answers(release):
    leaf = recordings.new_leaf(0)
    leaf.publish({"n": 1}, 0)
    for answer in (release / "air/answers.txt").read_text().split():
        assert leaf.transmit(0) and leaf.receive(bytes.fromhex(answer), 0)
    assert (leaf.due, leaf.memory.readings, leaf.memory.ticket[:4]) == (None, [], b"\0\0\0\2")


@every_release
def test_a_leaf_wakes_with_its_parent_and_its_unsent_reading(release):
    memory = Memory(9, (release / "air/rtc-memory").read_bytes(), 120_000)
    [(name, born, lifetime, body)] = memory.readings
    assert (born, lifetime, attrs.decode(body)) == (60_000, 86_400_000, {"n": 2, "interval": 60})
    assert (name[12:], memory.next[12:], memory.ticket[:4]) == (b"\0\1", b"\0\2", b"\0\0\0\2")


@every_release
def test_links_take_frames_out_of_their_packets(release):
    start = 24 + 16  # pcap's header, and the packet's
    ethernet = (release / "air/packet.pcap").read_bytes()[start:]
    assert ethernet[12:14] == packet.ETHERTYPE.to_bytes(2)
    frame = packet.unwrap(ethernet[14:])
    assert describe(frame, KEYS.ciphers())["node"] == 1
    injected = (release / "air/espnow.pcap").read_bytes()[start:]
    template = injected[: -len(frame)].replace(b"\2\0\0\0\0\1", b"\2\0\0\0\0\2")
    assert espnow.Framing(template).unpack(injected)[0] == frame


@pytest.mark.slow  # it imports scapy
@every_release
@pytest.mark.parametrize("link", ["packet", "espnow"])
def test_a_capture_is_decoded(release, link):
    from roamcast_radio import capture

    [captured] = capture.read(release / f"air/{link}.pcap")
    told = capture.decode(captured, KEYS.ciphers())
    assert (told["time"], told["via"], told["node"]) == (1.5, link, 1)
    assert [each["attrs"] for each in told["messages"] if each["kind"] == "event"] == [READING]
