"""A stand-in for the ESP32's `espnow`, with the limits and errors of its manual and C source."""

import io
import struct
import time

import air
from micropython import RingIO

import esp32
from network import WLAN

MAX_DATA_LEN = 1470
MAX_TOTAL_PEER_NUM = 20
_OVERHEAD = 14  # bytes of the receive buffer that a frame takes beyond its own
_POLL = 3
_WIFI_BUFFER = 1600  # bytes of ESP-IDF's heap for each frame that comes in


def _error(number, name):
    return OSError(-0x3064 - number, "ESP_ERR_ESPNOW_" + name)


class _PeersTable:
    """Gains an entry for each sender, and is read-only: it can't be pruned."""

    def __init__(self):
        self._entries = {}

    def __getitem__(self, mac):
        return self._entries[mac]


class ESPNow(io.IOBase):
    def __init__(self):
        self.peers_table = _PeersTable()
        self._rxbuf = 2 * (MAX_DATA_LEN + _OVERHEAD)
        self._ring = None
        self._peers = []
        self._sent = self._heard = self._dropped = 0
        self._message = bytearray(MAX_DATA_LEN)

    def config(self, rxbuf):
        self._rxbuf = rxbuf  # of no effect until the next `active(True)`

    def active(self, on):
        if not on:
            self._ring, self._peers = None, []
        elif self._ring is None:
            self._ring, self._size = RingIO(self._rxbuf), self._rxbuf

    def add_peer(self, mac):
        self._require_active()
        if mac in self._peers:
            raise _error(7, "EXIST")
        if len(self._peers) == MAX_TOTAL_PEER_NUM:
            raise _error(4, "FULL")
        self._peers.append(mac)

    def send(self, mac, message, sync=True):
        self._require_active()
        if not 0 < len(message) <= MAX_DATA_LEN:
            raise _error(2, "ARG")
        if mac not in self._peers:
            raise _error(5, "NOT_FOUND")
        if not WLAN.on:
            raise _error(8, "IF")
        if WLAN.fault in ("stuck", "dead"):
            time.sleep(2)
            raise _error(3, "NO_MEM")
        self._sent += 1
        if WLAN.channel == air.CHANNEL:
            air.send(message)
        return True

    def irecv(self, timeout_ms):
        self._require_active()
        assert timeout_ms == 0, "the stand-in doesn't wait"
        if not self._ring.any():
            return None, None
        mac, signal, size = struct.unpack("<6sbH5x", self._ring.read(_OVERHEAD))
        self._message[:] = self._ring.read(size)  # the same buffer each time
        self.peers_table._entries[mac] = [signal, time.ticks_ms()]
        return mac, self._message

    def stats(self):
        air.arrivals(self._hear)
        return self._sent, self._sent, 0, self._heard, self._dropped

    def ioctl(self, request, wanted):
        if request != _POLL:
            return -22
        air.arrivals(self._hear)
        return 0 if self._ring is None else wanted & (5 if self._ring.any() else 4)

    def _hear(self, mac, frame, signal):
        tuned = WLAN.on and WLAN.channel == air.CHANNEL and WLAN.pm == WLAN.PM_NONE
        deaf = WLAN.fault == "deaf" or esp32.free < _WIFI_BUFFER
        if self._ring is None or not tuned or deaf or len(frame) > MAX_DATA_LEN:
            return
        if self._ring.any() + _OVERHEAD + len(frame) >= self._size - 1:  # a ring keeps one free
            self._dropped += 1
        else:
            self._heard += 1
            self._ring.write(struct.pack("<6sbH5x", mac, signal, len(frame)) + frame)

    def _require_active(self):
        if self._ring is None:
            raise _error(1, "NOT_INIT")
