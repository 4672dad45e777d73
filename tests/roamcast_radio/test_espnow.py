import random
import socket
import subprocess
import sys

import pytest
from scapy.layers.dot11 import Dot11, Dot11Action, Dot11Beacon, Dot11FCS, RadioTap

from line import Line
from roamcast_radio.espnow import LARGEST, Framing, hear_only_espressif
from roamcast_radio.layers import EspNow, espnow_broadcast

OURS, THEIRS, EVERYBODY = "02:00:00:00:00:01", "02:00:00:00:00:02", "ff:ff:ff:ff:ff:ff"
FRAME = bytes(range(16, 60))

# Laid out by hand from Espressif's description, so that it owes nothing to the code under test.
DOCUMENTED = bytes.fromhex(
    "d000 0000 ffffffffffff 020000000002 ffffffffffff 1000"  # an action frame, the first sent
    "7f 18fe34 01020304"  # category, vendor, random
    "dd 08 18fe34 04 01 616263"  # element, length, vendor, type, version, body
)
BARE_RADIOTAP = bytes.fromhex("0000 0800 00000000")


def framing(address=OURS):
    return Framing(bytes(espnow_broadcast(address)))


def heard(radiotap=None, header=Dot11, body=FRAME, dot11=(), **espnow):
    fields = {"type": 0, "subtype": 13, "addr1": EVERYBODY, "addr2": THEIRS} | dict(dot11)
    packet = (radiotap or RadioTap()) / header(**fields) / Dot11Action() / EspNow(**espnow)
    return bytes(packet / body)


def test_a_packet_is_as_espressif_documents_it():
    assert framing().unpack(BARE_RADIOTAP + DOCUMENTED) == (b"abc", None, None)
    sent = framing(THEIRS).pack(b"abc")[-len(DOCUMENTED) :]
    assert sent[:28] + sent[32:] == DOCUMENTED[:28] + DOCUMENTED[32:]


@pytest.mark.parametrize("size", [1, 26, LARGEST])
def test_the_filled_template_is_what_scapy_would_build(size):
    sent = framing().pack(bytes(size))
    built = espnow_broadcast(OURS) / bytes(size)
    built.SC, built.random = 1 << 4, RadioTap(sent).random
    assert sent == bytes(built)
    assert RadioTap(sent).Rate == 1
    assert framing(THEIRS).unpack(sent) == (bytes(size), None, None)


def test_no_packet_looks_like_a_repeat_of_the_last():
    sender = framing()
    packets = [sender.pack(FRAME) for _ in range(4097)]
    last = [RadioTap(packet) for packet in packets[-3:]]
    assert [packet.SC >> 4 for packet in last] == [4095, 0, 1]
    assert len({packet.random for packet in last}) == 3


@pytest.mark.parametrize(
    "present", ["", "Flags", "TSFT+Flags+Rate+Channel", "Flags+Channel", "Rate+Channel+Antenna"]
)
def test_signal_strength_is_found_in_any_radiotap_header(present):
    radiotap = RadioTap(present=f"{present}+dBm_AntSignal".strip("+"), dBm_AntSignal=-67)
    assert framing().unpack(heard(radiotap)) == (FRAME, None, -67)


def test_a_header_with_a_word_of_flags_for_each_antenna_is_read():
    radiotap = bytes.fromhex("0000 1c00 230000a0 20080000 00000000 0102030405060708 00 b5 b0 00")
    assert framing().unpack(radiotap + DOCUMENTED) == (b"abc", None, -75)


def test_a_checksum_and_version_2_make_no_difference():
    packet = heard(RadioTap(present="Flags", Flags="FCS"), Dot11FCS, version=2)
    assert framing().unpack(packet) == (FRAME, None, None)


@pytest.mark.parametrize(
    "changes",
    [
        {"dot11": {"addr2": OURS}},
        {"dot11": {"addr1": OURS}},
        {"dot11": {"FCfield": 0x40}},
        {"dot11": {"subtype": 8}},
        {"radiotap": RadioTap(present="Flags", Flags="badFCS")},
        {"vendor": 0x0017F2},
        {"element": 7},
        {"type": 5},
        {"more": 1, "version": 2},
        {"length": 200},
        {"length": 2},
        {"body": b""},
    ],
    ids=str,
)
def test_what_is_not_a_plain_broadcast_by_another_is_ignored(changes):
    assert framing().unpack(heard(**changes)) is None


def test_damage_raises_nothing():
    chance, reader = random.Random(1), framing()
    whole = heard(RadioTap(present="TSFT+Flags+dBm_AntSignal"))
    assert not any(reader.unpack(whole[:size]) for size in range(len(whole)))
    for _ in range(5000):
        damaged = bytearray(whole)
        damaged[chance.randrange(60)] = chance.randrange(256)
        assert (reader.unpack(bytes(damaged)) or [b""])[0] in damaged


def test_the_kernel_keeps_other_wifi_traffic_from_the_node():
    long_radiotap = bytes.fromhex("0000 2c01 00000000").ljust(300, b"\0")
    wanted = [heard(), long_radiotap + DOCUMENTED]
    others = [bytes(RadioTap() / Dot11() / Dot11Beacon()), heard(vendor=0x0017F2), b"\0"]
    air, monitor = socket.socketpair(type=socket.SOCK_DGRAM)
    with air, monitor:
        hear_only_espressif(monitor)
        for packet in others + wanted:
            air.send(packet)
        assert [monitor.recv(1000), monitor.recv(1000)] == wanted


ON_A_VETH = """
import select, socket, sys
from unittest.mock import patch
from roamcast_radio import interface, open_radio
template, packet = map(bytes.fromhex, sys.argv[1:])
with patch("roamcast_radio.wifi.TunerProcess") as tuner:
    tuner().answer.return_value = {"before": ["station"], "family": 0, "template": template.hex()}
    radio = open_radio("espnow:near")
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as air:
        air.sendto(packet, ("far", 0))
    select.select([radio], [], [], 60)
    print(radio.receive(), interface.has_node(socket.if_nametoindex("near")), end=" ")
    radio.close()
    print(interface.has_node(socket.if_nametoindex("near")))
"""


def test_a_frame_is_heard_whatever_protocol_the_driver_gives_it():
    """A veth takes the two bytes where an EtherType would be, which here are all ones."""
    packets = bytes(espnow_broadcast(OURS)).hex(), (BARE_RADIOTAP + DOCUMENTED).hex()
    with Line(1) as line:
        for command in ("add near type veth peer name far", "set near up", "set far up"):
            line.ip(0, f"link {command}")
        command = [*line.prefix(0), sys.executable, "-c", ON_A_VETH, *packets]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "(b'abc', None, None) True False\n", done.stderr
