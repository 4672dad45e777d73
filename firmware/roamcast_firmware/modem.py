"""Modem mode: the board lends its radio to the computer at the other end of its console.

It holds no key and reads no frame. `roamcast_runtime.framing` has what the two ends say.
"""

import select
import sys
import time

from roamcast_firmware.radio import MTU, Radio
from roamcast_runtime import framing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Writing blocks, and the console's input buffer holds less than a line: so write a little, then
# look for input again.
_PIECE = 64


def run(radio: Radio, feed: "Callable[[], None]") -> None:
    poller: "Any" = select.poll()
    poller.register(sys.stdin, select.POLLIN)
    poller.register(radio.espnow, select.POLLIN)
    print("roamcast: modem is up")
    out = b""
    second = lost = 0
    while True:
        for ready, _ in poller.poll(0 if out else 1000):
            if ready is sys.stdin:
                out += _answer(radio, sys.stdin.buffer.readline(framing.LONGEST), lost)
            elif not out:  # until then, frames wait in the radio's buffer
                sender, frame = radio.espnow.irecv(0)
                if frame and len(frame) <= MTU:
                    out = framing.encode(
                        framing.HEARD, bytes([-radio.signal(sender) & 255]) + frame
                    )
        sys.stdout.buffer.write(out[:_PIECE])
        out = out[_PIECE:]
        if second != int(time.time()):
            second = int(time.time())
            lost = radio.check()
            feed()


def _answer(radio: Radio, line: bytes, lost: int) -> bytes:
    kind, frame = framing.decode(line)
    if not kind:
        return b""
    sent = kind == framing.SEND  # another version's line is answered too, so that it finds out
    if sent and frame:
        try:
            radio.send(frame)
        except OSError:
            sent = False
    return framing.encode(framing.READY, bytes([sent, radio.channel]) + lost.to_bytes(4, "big"))
