"""The air and the time of the stand-in radio, both as the process that runs the board says.

Standard input gives the ms until the next frame, and the frame. Time leaps to whatever is next, so
a run takes as long as its computing does, and a busy machine doesn't change what happens in it.
"""

import sys
import time
from asyncio import core

CHANNEL = 1

# This module stands in for `time` too.
sleep = time.sleep
ticks_diff = time.ticks_diff
_ticks_add = time.ticks_add

census = None  # set by the app
stand_ins = 0  # bytes, set by `weigh`
# asyncio stamps ready tasks with the true time, which must be past. Ticks wrap, as on a board.
_now = _ticks_add(time.ticks_ms(), 10**7)
_due = _now
_frame = b""
_counting = False


def ticks_ms():
    if _counting:  # the driver reads the clock between all that it does
        census()
    return _now


def send(frame):
    print("sent", frame.hex())


def arrivals(hear):
    global _frame
    if _frame and _now == _due:
        hear(b"\2\0\0\0\0" + _frame[5:6], _frame, -61)
        _frame = b""


def _wait(ms):
    global _now, _due, _frame, _counting
    if ms:  # or else some task is ready
        _counting = False
        if _now == _due:
            header = sys.stdin.buffer.read(4)
            _due = _ticks_add(_due, header[0] << 8 | header[1])
            _frame = sys.stdin.buffer.read(header[3])
            _counting = header[2] == 1
            if header[2] == 2:
                print("done")
        _now = _ticks_add(_now, min(ms, ticks_diff(_due, _now)))
        if _frame and _now == _due:
            _poll(0)


_poll = core._io_queue.wait_io_event
core._io_queue.wait_io_event = _wait
core.ticks = lambda: _now
sys.modules["time"] = sys.modules["air"]
