"""`ibss:IFACE`: 802.11 ad hoc. The node joins a cell, and broadcasts in it as `packet:` does.

A Pi's own Wi-Fi ignores the BSSID that it is given when it founds a cell, so nodes that start apart
are in cells of one name that don't hear each other. Each node therefore keeps looking for such
cells, and moves to the first in an order that all agree on.
"""

import random
import re
import socket
import zlib
from contextlib import suppress

from roamcast.errors import Refused
from roamcast.link import Link
from roamcast_radio import probe
from roamcast_radio.base import READ_BYTES, Heard, Spec
from roamcast_radio.packet import ETHERTYPE, EVERYBODY, largest_frame, unwrap, wrap
from roamcast_radio.probe import Cell
from roamcast_radio.setting import Setting, chosen_frequency
from roamcast_radio.wifi import WifiRadio

DEFAULT_CELL = "roamcast"
SCAN_SECONDS = 20
_LONGEST_STAY_SECONDS = 600
_LAST_CHANNEL = 177
_CELL_BYTES = 32
_UNICAST = re.compile(r"(?![0:]+$)[0-9a-f][02468ace](:[0-9a-f]{2}){5}")
_LOW_BAND_RATES = ("1", "2", "5.5", "11")  # Mbit/s
_RATES = ("6", "9", "12", "18", "24", "36", "48", "54")


class IbssRadio(WifiRadio):
    socket_kind = socket.SOCK_DGRAM
    protocol = ETHERTYPE

    def __init__(self, link: Link, spec: Spec, wanted: Setting) -> None:
        self._signals: dict[bytes, int] = {}
        self._pinned = bool(Spec(spec.text).one("bssid"))  # `parse` has taken the option
        self._next_scan = self._next_move = self._stay = 0.0
        super().__init__(link, spec, wanted)

    def send(self, frame: bytes, address: object) -> None:
        self._transmit(wrap(frame), EVERYBODY)

    def receive(self) -> Heard:
        payload, (*_, sender) = self._socket.recvfrom(READ_BYTES)
        return unwrap(payload) or b"", None, self._signals.get(sender)

    def _still_tuned(self, now: Setting) -> bool:
        with suppress(OSError):  # not every driver lists its stations
            self._signals = probe.signals(self._family, self._index)
        return now.cell == self._wanted.cell and (self._pinned or not self._must_move())

    def _must_move(self) -> bool:
        """Whether a cell that outranks ours is heard. If so, that is the one wanted from now on."""
        now = self._loop.time()
        if now >= self._next_scan and self._wanted.frequency:
            self._next_scan = now + SCAN_SECONDS * random.uniform(0.5, 1.5)
            probe.scan(self._family, self._index, self._wanted.frequency)
        if now < self._next_move:
            return False
        bssid = better_cell(probe.cells(self._family, self._index), self._wanted)
        if bssid is None:
            return False
        # A move takes the link down, so it grows rarer while the driver lands elsewhere.
        again = bssid == self._wanted.bssid
        self._stay = min(2 * self._stay, _LONGEST_STAY_SECONDS) if again else 0
        self._stay = max(self._stay, SCAN_SECONDS)
        self._next_move = now + self._stay
        self._wanted = self._wanted._replace(bssid=bssid)
        self._report(f"merging with the cell at {bssid}")
        return True


def better_cell(cells: list[Cell], wanted: Setting) -> str | None:
    """The BSSID to move to, if any: the lowest of those with our name and channel.

    The name's own comes last, since the drivers that obey it are those that can follow the others.
    """
    alike = [cell for cell in cells if cell.name == wanted.cell]
    ours = next((cell.bssid for cell in alike if cell.joined), wanted.bssid)  # not all drivers say
    heard = [cell.bssid for cell in alike if cell.frequency == wanted.frequency]
    usual = bssid_of(wanted.cell or "")
    best = min([ours or usual, *filter(_UNICAST.fullmatch, heard)], key=lambda b: (b == usual, b))
    return None if best == ours else best


def parse(spec: Spec, largest: int | None = None) -> tuple[Link, Setting]:
    """Given the `largest` frame, it needs no interface, and can check another machine's link."""
    frequency = chosen_frequency(spec, _LAST_CHANNEL)
    cell = spec.one("cell") or DEFAULT_CELL
    if not cell.isprintable() or len(cell.encode()) > _CELL_BYTES:
        raise Refused(f"cell must be printable text of at most {_CELL_BYTES} bytes")
    bssid = (spec.one("bssid") or bssid_of(cell)).lower()
    if not _UNICAST.fullmatch(bssid):
        raise Refused(f"bssid must be a unicast address such as {bssid_of(cell)}, not {bssid!r}")
    rates = _RATES if frequency > 5000 else _LOW_BAND_RATES + _RATES
    rate = spec.one("rate") or rates[0]
    if rate not in rates:
        choice = ", ".join(sorted(rates, key=float))
        raise Refused(f"rate must be one of {choice} (Mbit/s) on this channel, not {rate!r}")
    link = spec.link(largest or largest_frame(spec.target), round(float(rate) * 1e6))
    return link, Setting("adhoc", True, frequency, cell, bssid, float(rate), power_save=False)


def bssid_of(cell: str) -> str:
    """A locally administered address on which all nodes agree, given the cell's name."""
    return (b"\x02\x52" + zlib.crc32(cell.encode()).to_bytes(4)).hex(":")


def open_radio(spec: Spec) -> IbssRadio:
    link, wanted = parse(spec)
    return IbssRadio(link, spec, wanted)
