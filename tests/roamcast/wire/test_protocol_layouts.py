"""The bytes of the papers' protocols, which nodes of different releases must agree on."""

from portable import raises
from roamcast.errors import Malformed
from roamcast.wire.epidemic import PULL, Gossip, names_in, pack_entry, read_name, read_request
from roamcast.wire.forwarding import (
    pack_flush,
    read_leaf,
    read_semiprobabilistic_slot,
    read_subscription,
    read_tree_slot,
    repair_in_flush,
)
from roamcast.wire.multipath import pack_probe, read_probe
from roamcast.wire.propagation import read_filter
from roamcast.wire.reliable import pack_header, read_segment
from roamcast.wire.rpc import ABOVE, BELOW, pack_heartbeat, read_heartbeat
from roamcast.wire.witree import TURN, check_path, pack_hello, read_hello, read_message


def test_a_segment():
    header = pack_header(b"to", 0x0102, 0x0304, 5, 6, 7)
    assert header == b"to\1\2\3\4\5\6\7"
    assert read_segment(header + b"rest") == (b"to", 0x0102, 0x0304, 5, 6, 7, b"rest")


def test_gossip():
    payload = b"\1labl123\4aabb\2cc" + b"from\1\2"
    gossip = Gossip.decode(payload)
    assert (gossip.style, gossip.subject, gossip.head) == (PULL, b"labl", payload[:8])
    assert (gossip.ahead, gossip.path) == (b"aabb", b"cc")
    assert gossip.digest == pack_entry(b"from", 0x0102)
    assert gossip.encode(gossip.ahead) == payload


def test_a_numbered_event_has_a_name_for_each_label():
    names = [read_name(name) for name in names_in(b"fromlab1\0\1lab2\1\0")]
    assert names == [(b"from", b"lab1", 1), (b"from", b"lab2", 256)]
    assert names_in(b"") == []


def test_a_flush():
    assert pack_flush(0x010203, b"rid") == b"\1\2\3rid"
    assert repair_in_flush(b"\1\2\3rid") == b"rid"


def test_a_probe():
    assert pack_probe(0x0102, b"aabb") == b"\1\2aabb"
    assert read_probe(b"\1\2aabb") == (0x0102, [b"aa", b"bb"])


def test_a_heartbeat():
    for side, payload in ((ABOVE, b"\3"), (BELOW, b"\1")):
        assert (pack_heartbeat(side), read_heartbeat(payload)) == (payload, side)


def test_a_witree_hello():
    payload = pack_hello(0x0102, (b"lead", 0x0304, 5), TURN, b"up", b"aabb")
    assert payload == b"\1\2lead\3\4\5\2upaabb"
    assert read_hello(payload) == (0x0102, b"lead", 0x0304, 5, TURN, b"up", b"aabb")


def test_what_does_not_fit_its_layout_is_malformed():
    for read, payload, reason in (
        (read_segment, bytes(8), "cut short"),
        (Gossip.decode, bytes(9), "bad handles"),
        (Gossip.decode, bytes(8) + b"\1a\0", "bad handles"),
        (read_request, b"\0short", "from nobody"),
        (names_in, b"fromlab", "cut short"),
        (read_tree_slot, b"", "cut short"),
        (read_semiprobabilistic_slot, bytes(2), "cut short"),
        (read_subscription, b"\1", "cut short"),
        (read_leaf, bytes(2), "bad leaf"),
        (repair_in_flush, bytes(3), "bad flush"),
        (repair_in_flush, bytes(17), "bad flush"),
        (read_filter, bytes(12), "cut short"),
        (read_probe, b"\1", "cut short"),
        (read_heartbeat, b"", "bad hello"),
        (read_hello, bytes(11), "cut short"),
        (read_message, b"\x81\4", "no such message"),
        (check_path, bytes(200), "bad path"),
    ):
        with raises(Malformed, reason):
            read(payload)
