"""What a running node keeps asking nl80211, without pyroute2 in its memory."""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from roamcast_radio.base import READ_BYTES
from roamcast_radio.setting import Setting

# From linux/netlink.h and linux/nl80211.h.
_GENERIC, _ERROR, _DONE = 16, 2, 3
_REQUEST, _ACK, _DUMP = 0x1, 0x4, 0x300
_GET_INTERFACE, _GET_STATION, _GET_SCAN, _TRIGGER_SCAN = 5, 17, 32, 33
_IFINDEX, _IFTYPE, _MAC, _STATION_INFO, _FREQUENCY, _SSID = 3, 5, 6, 21, 38, 52
_SCAN_FREQUENCIES, _BSS = 44, 47
_SIGNAL = 7
_BSSID, _BSS_FREQUENCY, _CAPABILITY, _ELEMENTS, _STATUS, _SEEN_MS_AGO = 1, 2, 5, 6, 9, 10
_MODES = {1: "adhoc", 6: "monitor"}
_HEADER = struct.Struct("IHHII")  # length, type, flags, sequence number, port
_COMMAND_BYTES = 4
_IBSS = 2  # a bit of a beacon's capabilities
_FRESH_MS = 30_000


class Cell(NamedTuple):
    name: str
    bssid: str
    frequency: int
    joined: bool


def setting(family: int, index: int) -> Setting:
    """An interface's mode and, where the driver tells them, its frequency and cell."""
    [found] = _ask(family, _GET_INTERFACE, _ACK, index)
    return Setting(
        _MODES.get(_number(found[_IFTYPE]), "other"),
        frequency=_number(found[_FREQUENCY]) if _FREQUENCY in found else None,
        cell=found[_SSID].decode(errors="replace") if _SSID in found else None,
    )


def signals(family: int, index: int) -> dict[bytes, int]:
    """The strength in dBm of each station's last frame, by its address."""
    return {
        station[_MAC]: int.from_bytes(signal, signed=True)
        for station in _ask(family, _GET_STATION, _DUMP, index)
        if (signal := _attributes(station[_STATION_INFO]).get(_SIGNAL))
    }


def scan(family: int, index: int, frequency: int) -> None:
    """Starts to look for `cells` on one channel, if the driver and our privileges allow."""
    channels = struct.pack("HHHHI", 12, _SCAN_FREQUENCIES, 8, 1, frequency)
    with suppress(OSError):
        list(_ask(family, _TRIGGER_SCAN, _ACK, index, channels))


def cells(family: int, index: int) -> list[Cell]:
    """The ad hoc cells lately heard, and the one joined."""
    found = []
    for answer in _ask(family, _GET_SCAN, _DUMP, index):
        bss = _attributes(answer[_BSS])
        joined = _STATUS in bss
        fresh = joined or _number(bss[_SEEN_MS_AGO]) < _FRESH_MS
        if fresh and struct.unpack("H", bss[_CAPABILITY])[0] & _IBSS:
            name = _cell_name(bss.get(_ELEMENTS, b""))
            found.append(Cell(name, bss[_BSSID].hex(":"), _number(bss[_BSS_FREQUENCY]), joined))
    return found


def _cell_name(elements: bytes) -> str:
    """A beacon's first element is its SSID: a zero, a length and the name."""
    if len(elements) < 2 or elements[0]:
        return ""
    return elements[2 : 2 + elements[1]].decode(errors="replace")


def _ask(
    family: int, command: int, flags: int, index: int, more: bytes = b""
) -> Iterator[dict[int, bytes]]:
    body = struct.pack("B3xHHI", command, 8, _IFINDEX, index) + more
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _GENERIC) as kernel:
        kernel.setblocking(False)  # the kernel answers within the call
        kernel.send(_HEADER.pack(_HEADER.size + len(body), family, _REQUEST | flags, 1, 0) + body)
        while True:
            for kind, payload in _records(kernel.recv(READ_BYTES), _HEADER):
                if kind not in (_ERROR, _DONE):
                    yield _attributes(payload[_COMMAND_BYTES:])
                elif code := -_number(payload):
                    raise OSError(code, os.strerror(code))
                else:
                    return


def _attributes(data: bytes) -> dict[int, bytes]:
    return {kind & 0x3FFF: value for kind, value in _records(data, struct.Struct("HH"))}


def _records(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    """Messages and attributes alike have a length and a type, and are padded to four bytes."""
    at = 0
    while at < len(data):
        length, kind, *_ = header.unpack_from(data, at)
        yield kind, data[at + header.size : at + length]
        at += length + -length % 4


def _number(data: bytes) -> int:
    return int(struct.unpack_from("i", data)[0])
