"""The vectors in docs/reference/wire.md were laid out from its tables, not by this code."""

from network import cipher
from roamcast.link import Link
from roamcast.node import Node
from roamcast.wire import kinds
from roamcast.wire.event import Event
from roamcast.wire.frame import describe, pack, seal, split, unseal

CIPHERS = [cipher(bytes(range(16)))]


def vectors():
    found = []
    root = __file__[: __file__.rindex("tests/")]
    with open(root + "docs/reference/wire.md", encoding="utf-8") as page:
        for line in page:
            words = line.split()
            if line.startswith("header   "):
                found.append({"header": b"", "messages": b"", "sealed": b""})
            if found and words and words[0] in found[-1]:
                found[-1][words[0]] += bytes.fromhex("".join(words[1:]))
    assert len(found) == 2
    return found


class Counting:
    """Chance that makes the boot b0b1b2b3b4b5b6b7."""

    number = 0xAF

    def getrandbits(self, bits):
        self.number += 1
        return self.number % (1 << bits)


def test_the_vectors_open_and_seal_again():
    for vector in vectors():
        frame = vector["header"] + vector["sealed"]
        fields = unseal(frame, CIPHERS)
        assert fields[4] == vector["messages"] == pack(split(fields[4]))
        assert seal(*fields, ciphers=CIPHERS) == frame


def test_the_event_encodes_as_it_was_read():
    vector = vectors()[1]
    ((_, payload),) = split(vector["messages"])
    event = Event.decode(payload, 100)
    event.hops -= 1
    assert event.encode(100, event.slots[0]) == payload
    described = describe(vector["header"] + vector["sealed"], CIPHERS)
    assert described["frame"] == "7-a0a1a2a3a4a5a6a7-0-6"
    assert described["events"] == ["7-a0a1a2a3a4a5a6a7-2"]


def test_a_node_takes_the_vectors_and_answers_as_the_page_says():
    link = Link("radio")
    node = Node(8, [link], Counting(), 0, ciphers=CIPHERS)
    node.subscribe("kind = 'temp'", 0)
    node.advance(50)
    assert node.transmit(link, 50)
    for vector in vectors():
        node.receive(link, vector["header"] + vector["sealed"], 60)

    (delivery,) = node.deliveries
    assert (delivery.id, delivery.age_ms) == ("7-a0a1a2a3a4a5a6a7-2", 12)
    assert delivery.attrs == {"kind": "temp", "value": 31.5}
    assert [(route["subscriber"], route["via"]) for route in node.status()["routes"]] == [
        ("a0a1a2a3", 7)
    ]
    messages = split(unseal(node.transmit(link, 100)[0], CIPHERS)[4])
    assert (kinds.ACK, bytes.fromhex("a5a6a70002b4")) in messages


def test_a_long_message_has_a_length_of_two_bytes():
    messages = [(1, bytes(127)), (2, bytes(300))]
    body = pack(messages)
    assert (body[:2], body[129:132]) == (b"\x01\x7f", b"\x02\x81\x2c")
    assert split(body) == messages
