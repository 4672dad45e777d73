"""A board's MicroPython console, through mpremote."""

import ast
import hashlib
import time
from binascii import a2b_base64
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from mpremote.transport import TransportError, TransportExecError
from mpremote.transport_serial import SerialTransport

from roamcast.errors import Refused
from roamcast_radio.serial import BAUD, open_port

# A board may be booting, or formatting a flash that was just erased.
_ANSWER_SECONDS = 12
_STOP_SECONDS = 3  # between Ctrl-Cs: a second one would cut short the node's last write to its log
_COMMAND_SECONDS = 60

_HELPERS = """
import binascii, os
def exists(path):
    try:
        return bool(os.stat(path))
    except OSError:
        return False
def dump(path):
    with open(path, 'rb') as file:
        while chunk := file.read(384):
            print(binascii.b2a_base64(chunk).decode(), end='')
"""


class Console:
    """A stopped board. Its faults, and those of the cable, are raised as OSError."""

    def __init__(self, transport: SerialTransport) -> None:
        self._transport = transport
        self.stopped = False

    def stop(self) -> None:
        """Ends what runs on the board, and frees its memory by a soft reset."""
        end = time.monotonic() + _ANSWER_SECONDS
        while not self.stopped:
            if time.monotonic() > end:
                raise Refused(
                    "MicroPython doesn't answer: check the port, or put MicroPython on the board "
                    "with `roamcast flash --micropython FILE.bin`"
                )
            self._transport.serial.write(b"\r\x03\x02")  # Ctrl-B leaves a raw prompt
            answer = self._transport.read_until(1, b">>> ", timeout_overall=_STOP_SECONDS)
            self.stopped = answer.endswith(b">>> ")
        self._transport.enter_raw_repl(timeout_overall=_COMMAND_SECONDS)
        self.run(_HELPERS)

    def start(self) -> None:
        """Runs `main.py` by a soft reset: a hard one takes a native USB port away."""
        self.stopped = False
        self._transport.exit_raw_repl()
        self._transport.read_until(1, b">>> ")
        self._transport.serial.write(b"\x04")
        self._transport.read_until(1, b"soft reboot\r\n")

    def lines(self, seconds: float) -> Iterator[str]:
        """What a started board prints in the next so many seconds."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            line = self._transport.read_until(1, b"\n", left, timeout_overall=left)
            yield line.decode(errors="replace").rstrip()

    def run(self, code: str) -> bytes:
        printed = bytearray()  # mpremote's own buffer would be copied for each byte
        _, error = self._transport.exec_raw(code, _COMMAND_SECONDS, printed.extend)
        output = bytes(printed).removesuffix(b"\x04")
        if error:
            raise TransportExecError(output, error.decode(errors="replace"))
        return output

    def value(self, expression: str) -> Any:
        """mpremote's own `eval` gives up after ten seconds."""
        return ast.literal_eval(self.run(f"print(repr({expression}))").decode().strip())

    def exists(self, path: str) -> bool:
        return bool(self.value(f"exists({path!r})"))

    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes in each file of a folder, which need not exist."""
        entries = self._transport.fs_listdir(folder) if self.exists(folder) else []
        return {entry.name: entry.st_size for entry in entries}

    def read(self, path: str) -> bytes:
        lines = self.run(f"dump({path!r})").split()
        data = b""
        with suppress(ValueError):  # a lost character, which the check reports
            data = b"".join(map(a2b_base64, lines))
        self._verify(path, data)
        return data

    def write(self, path: str, data: bytes) -> None:
        self._transport.fs_writefile(path, data, chunk_size=1024)
        self._verify(path, data)

    def _verify(self, path: str, data: bytes) -> None:
        if self._transport.fs_hashfile(path, "sha256") != hashlib.sha256(data).digest():
            raise OSError(f"{path} was damaged on the way: try another cable")


@contextmanager
def connect(port: str) -> Iterator[Console]:
    """Stops the board on a port, and starts it again afterwards, whatever has happened."""
    try:
        transport = SerialTransport(port, BAUD, timeout=1)
    except (TransportError, ValueError):
        open_port(port).close()  # which gives the reason, where mpremote doesn't
        raise Refused("can't open the port") from None
    transport.serial.write_timeout = _COMMAND_SECONDS
    console = Console(transport)
    try:
        console.stop()
        yield console
    except TransportExecError as error:
        raise OSError(f"the board says {error.error_output.splitlines()[-1]}") from None
    except TransportError as error:
        raise OSError(f"the board stopped answering ({error})") from None
    finally:
        with suppress(OSError):
            if console.stopped:
                console.start()
        with suppress(OSError):
            transport.close()
        transport.serial.close()
