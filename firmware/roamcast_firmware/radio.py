"""ESP-NOW broadcast, which restarts Wi-Fi when sending is stuck or nothing is heard."""

import os

import aioespnow

import esp32
import network

MTU = 250  # what every version of ESP-NOW carries. Others may send up to 1,470
_EVERYBODY = b"\xff" * 6
_BUFFER = 3600  # eight full frames behind one of 1,470 bytes; each takes 14 more
_TRIES = 3
_DEAF_S = 120
_STARVED_S = 3
_INTERNAL = 1 << 11  # ESP-IDF's MALLOC_CAP_INTERNAL: Wi-Fi's buffers are not in PSRAM
LEAST_ROOM = 2048  # Wi-Fi takes a block of 1,600 bytes for each frame, or goes deaf in silence
_ENOUGH = 16_000  # for ten of them

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link import Link


def _blocks() -> list[int]:
    """The largest that is free in each region of the chip's own memory, in rising order."""
    return sorted([0] + [heap[2] for heap in esp32.idf_heap_info(esp32.HEAP_DATA | _INTERNAL)])


class Radio:
    link: "Link"

    def __init__(self, channel: int) -> None:
        self.channel = channel
        self.espnow = aioespnow.AIOESPNow()
        self._failures = self._heard = self._starved = 0
        self._restart()  # even at first: a soft reset leaves Wi-Fi as it was

    def _restart(self) -> None:
        wifi = network.WLAN(network.STA_IF)
        self.espnow.active(False)
        wifi.active(False)
        wifi.active(True)
        wifi.config(channel=self.channel, pm=wifi.PM_NONE)
        self.espnow.config(rxbuf=_BUFFER)
        self.espnow.active(True)
        self.espnow.add_peer(_EVERYBODY)
        self._silent = 0

    def send(self, frame: bytes, address: object = None) -> None:
        try:
            self.espnow.send(_EVERYBODY, frame, False)
            self._failures = 0
        except OSError as error:
            # `send` has itself retried for two seconds, so this is no passing shortage.
            self._failures += 1
            if self._failures >= _TRIES:
                raise RuntimeError(error)
            self._restart()
            raise

    def signal(self, sender: bytes) -> int:
        strength: int = self.espnow.peers_table[sender][0]
        return strength

    def room(self) -> int:
        """The largest free block of ESP-IDF's heap, which `gc.mem_free` doesn't tell apart."""
        return _blocks()[-1]

    def last_block(self) -> int:
        """That block, if Wi-Fi can't do without it. Python's heap would take it whole to grow."""
        blocks = _blocks()
        return blocks[-1] if blocks[-2] < _ENOUGH else 0

    def check(self) -> int:
        """Call this each second. Returns how many frames a full buffer has cost since boot."""
        self._starved = self._starved + 1 if self.room() < LEAST_ROOM else 0
        if self._starved >= _STARVED_S:  # too long for a burst of frames
            raise MemoryError("Wi-Fi has no heap")
        lost: int
        heard, lost = self.espnow.stats()[3:]
        self._silent = self._silent + 1 if heard == self._heard else 0
        self._heard = heard
        if self._silent >= _DEAF_S:  # reception can stop without an error
            self._restart()
        return lost

    def getrandbits(self, bits: int) -> int:
        """The chip's generator, which is truly random while the radio is on.

        Nonces hang on the boot that a node draws, and `random` has only 32 bits of seed.
        """
        return int.from_bytes(os.urandom((bits + 7) // 8), "big") >> -bits % 8
