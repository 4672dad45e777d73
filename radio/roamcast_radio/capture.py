"""Packets from an interface or a capture file, and what an onlooker can read in them."""

import select
import socket
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from scapy.config import conf
from scapy.error import Scapy_Exception
from scapy.layers.dot11 import Dot11, RadioTap
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether
from scapy.packet import Packet
from scapy.utils import RawPcapReader

from roamcast.errors import Malformed, Refused
from roamcast.wire import frame, kinds
from roamcast.wire.event import Event
from roamcast.wire.origin import text
from roamcast_radio import interface
from roamcast_radio.base import READ_BYTES, interface_index
from roamcast_radio.layers import EspNow, Message, Roamcast
from roamcast_radio.pcap import ETHERNET, RADIOTAP

_ETHER, _LOOPBACK, _MONITOR = 1, 772, 803  # Linux's hardware types
_LINK_TYPES = {_ETHER: ETHERNET, _LOOPBACK: ETHERNET, _MONITOR: RADIOTAP}


class Captured(NamedTuple):
    seconds: float  # since 1970
    link_type: int
    data: bytes
    whole: bool = True


class Listener(ExitStack):
    """Hears what passes an interface. It changes nothing there, and sends nothing."""

    def __init__(self, name: str) -> None:
        super().__init__()
        interface_index(name)
        self._socket = self.enter_context(interface.packet_socket(socket.SOCK_RAW))
        self._socket.bind((name, interface.EVERY_PROTOCOL))
        self._hardware = self._socket.getsockname()[3]
        if self._hardware not in _LINK_TYPES or not interface.is_up(name):
            self.close()
            cause = "down" if self._hardware in _LINK_TYPES else "neither Ethernet-like nor Wi-Fi"
            raise Refused(f"{name} is {cause}")
        self.link_type = _LINK_TYPES[self._hardware]

    def packets(self, seconds: float | None = None) -> Iterator[Captured]:
        end = None if seconds is None else time.monotonic() + seconds
        while (left := end and end - time.monotonic()) is None or left > 0:
            if not select.select([self._socket], [], [], left)[0]:
                return
            try:
                data, (_, _, direction, *_) = self._socket.recvfrom(READ_BYTES)
            except OSError:  # the interface went down, as it does when a node rejoins
                continue
            # The loopback and a monitor show what they send a second time, as heard.
            if direction != socket.PACKET_OUTGOING or self._hardware == _ETHER:
                yield Captured(time.time(), self.link_type, data)


def read(path: Path) -> Iterator[Captured]:
    """The packets of a pcap or pcapng file, which may be gzipped."""
    try:
        with RawPcapReader(str(path)) as reader:
            for data, about in reader:
                seconds, link_type = _stamp(reader, about)
                if link_type not in conf.l2types.num2layer:
                    raise Refused(f"{path} has link type {link_type}, which can't be read")
                yield Captured(seconds, link_type, data, len(data) >= about.wirelen)
    except OSError as error:
        raise Refused(f"can't read {path}: {error.strerror or error}") from None
    except (Scapy_Exception, EOFError, struct.error):
        raise Refused(f"{path} is not a pcap or pcapng file") from None


def _stamp(reader: Any, about: Any) -> tuple[float, int]:
    if hasattr(about, "linktype"):  # pcapng, whose simplest blocks have no time
        return ((about.tshigh or 0) << 32 | (about.tslow or 0)) / about.tsresol, about.linktype
    return about.sec + about.usec / (1e9 if reader.nano else 1e6), reader.linktype


def decode(captured: Captured, ciphers: "Sequence[frame.Cipher]") -> dict[str, Any] | None:
    """What a packet's frame says, or under `unread` why that isn't known; None if it has none."""
    try:
        packet = conf.l2types.num2layer[captured.link_type](captured.data)
    except Exception:  # scapy raises whatever it likes for a first layer that is cut short
        return None
    if Roamcast not in packet:
        return None
    found = packet[Roamcast]
    record = {"time": captured.seconds, **_envelope(packet), "bytes": len(found.self_build())}
    if found.version != frame.VERSION:  # the rest of its header may mean anything
        return record | {"version": found.version, "unread": "other_version"}
    record |= {"node": found.node, "boot": f"{found.boot:016x}", "link": found.link}
    record |= {"counter": found.counter, "sealed": bool(found.sealed)}
    if not captured.whole:
        return record | {"unread": "cut_short"}
    try:
        messages = found.messages(ciphers if found.sealed else ())
        return record | {"messages": [_message(each) for each in messages]}
    except Malformed as error:
        return record | {"unread": "other_key" if error.args == ("other_key",) else "malformed"}


def _envelope(packet: Packet) -> dict[str, Any]:
    if IP in packet:
        via, sender = "udp", packet[IP].src
    elif dot11 := packet.getlayer(Dot11):
        via, sender = "espnow" if EspNow in packet else "ibss", dot11.addr2
    else:
        via, sender = "packet", packet[Ether].src if Ether in packet else None
    signal = packet[RadioTap].dBm_AntSignal if RadioTap in packet else None
    return {"via": via, "from": sender, "signal": signal}


def _message(message: Message) -> dict[str, Any]:
    kind, data = message.kind, message.data
    record: dict[str, Any] = {"kind": kinds.name(kind), "bytes": len(data)}
    if kind in (kinds.EVENT, kinds.RECOVERED):
        event = Event.decode(data, 0)
        record |= {"id": text(event.name), "hops": event.hops, "age_ms": -event.born}
        return record | {"attrs": event.attrs}
    name = frame.carried(kind, data)
    return record | ({"id": text(name)} if name else {}) | {"data": data.hex()}
