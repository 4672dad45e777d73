"""Fits a node to Python's heap: sizes its tables at boot, and sheds load before the heap runs out.

An allocation that fails leaves some table half updated, and then only a reset is safe. So the node
keeps a reserve, by measuring. Whatever its events weigh, all its tables together stop at that.
"""

import gc

from roamcast.limits import PROFILES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast_firmware.radio import Radio
    from roamcast_runtime.driver import Driver

_LIMITS = PROFILES["board"]

# Bytes, on a 32-bit port.
FOR_UPDATES = 52 * 1024  # with less, none is followed: its code and pages would eat the reserve
_TIGHT = 20 * 1024  # with less free, the code for kept events or for leaves isn't loaded
_RESERVE = 12 * 1024  # with less, no event is taken on. It holds any other part that has to load
_FLOOR = 6 * 1024  # with less, the tables are emptied and halved
_PIECE = 1280  # holds the largest event
_AMPLE = 28 * 1024  # with more, the reserve is surely there in large enough pieces
_TABLES = 76 * 1024  # those that can be resized, when full, at the `board` profile's caps
_REST = 80 * 1024  # the other tables, the parts that load on demand, the app and the reserve
_PER_FRAME = 4096  # more than a frame leaves behind, so that an ample heap is seldom measured

_SMALLEST, _LARGEST = 25, 800  # percent. Past the largest, a board's processor is the limit
_PATIENCE_S = 5  # in which a burst of events passes
_HOPELESS_S = 300


class Heap:
    """Make it before the node, whose limits it sets."""

    def __init__(self, radio: "Radio") -> None:
        self._radio = radio
        self._wifis = radio.last_block()
        gc.collect()
        halves = 2 * (self.free() - _REST) // _TABLES
        self._most = min(max(50 * halves, 100), _LARGEST)
        self._unmeasured = self._short_s = 0
        _LIMITS.resize(self._most)

    def watch(self, driver: "Driver") -> None:
        self._driver = driver
        driver.before_publish = self._workable
        self._resize(self._most)

    def admits(self) -> bool:
        """Call this before each frame. One that there is no room even to open is counted."""
        if self._workable():
            return True
        self._driver.node.drop("low_memory")
        return False

    def tick(self) -> None:
        """Call this each second."""
        gc.collect()
        free = self._measure()
        self._short_s = self._short_s + 1 if free < _RESERVE else 0
        if self._short_s >= _HOPELESS_S:  # the app has it, or ESP-NOW's list of all that it heard
            raise MemoryError("no heap, even with the smallest tables")
        if self._short_s and not self._short_s % _PATIENCE_S:
            self._shrink()
        larger = min(2 * _LIMITS.percent, self._most)
        if larger > _LIMITS.percent and free > _RESERVE + _TABLES * larger // 100:
            self._resize(larger)

    def _workable(self) -> bool:
        self._unmeasured -= 1
        return self._unmeasured >= 0 or self._measure() >= _FLOOR

    def _measure(self) -> int:
        self._wifis = self._radio.last_block()
        free = self.free()
        # Left until the heap is full, collection scatters what lasts, and no frame fits between.
        gc.threshold(max(free // 4, _PIECE))  # type: ignore[attr-defined]
        if free < _AMPLE:
            free = self._usable()
            while free < _FLOOR and self._shrink():
                free = self._usable()
        self._unmeasured = (free - _TIGHT) // _PER_FRAME
        context = self._driver.node.context
        context.tight, context.short = free < _TIGHT, free < _RESERVE
        return free

    def free(self) -> int:
        free: int = gc.mem_free() - self._wifis  # type: ignore[attr-defined]
        return free

    def _usable(self) -> int:
        """The free bytes, of which half must be in gaps that are large enough."""
        gc.collect()
        free = self.free()
        pieces: object = None
        for size in range(0, _RESERVE, 2 * _PIECE):
            try:
                pieces = pieces, bytearray(_PIECE)
                if self._radio.room() < self._wifis // 2:  # the heap grew into Wi-Fi's block
                    raise MemoryError
            except MemoryError:
                pieces = None
                gc.collect()  # which gives that back
                return min(free, size)
        return free

    def _shrink(self) -> bool:
        if _LIMITS.percent == _SMALLEST:
            return False
        self._resize(max(_LIMITS.percent // 2, _SMALLEST))
        self._driver.node.shed(self._driver.clock())
        self._driver.wake()
        return True

    def _resize(self, percent: int) -> None:
        _LIMITS.resize(percent)
        self._driver.node.note("tables", {"percent": percent})
