"""Writes MicroPython itself to a board, with esptool."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from roamcast.errors import Refused
from roamcast_host.files import refusing
from roamcast_radio.serial import open_port

_IMAGE_MAGIC = b"\xe9"
_TABLE_MAGIC = b"\xaa\x50"
_TABLE_ADDRESS = 0x8000
_RETURN_SECONDS = 15
# By the number in an image's header: the chips with Wi-Fi, and where each has its bootloader.
_CHIPS = {
    0: ("esp32", 0x1000),
    2: ("esp32s2", 0x1000),
    5: ("esp32c3", 0),
    9: ("esp32s3", 0),
    12: ("esp32c2", 0),
    13: ("esp32c6", 0),
    23: ("esp32c5", 0x2000),
}


class Download(NamedTuple):
    """A file from micropython.org: bootloader, partition table and interpreter in one."""

    path: Path
    chip: str
    address: int


def inspect(path: Path) -> Download:
    with refusing(f"can't read {path}"), path.open("rb") as file:
        start = file.read(_TABLE_ADDRESS + len(_TABLE_MAGIC))
    known = _CHIPS.get(int.from_bytes(start[12:14], "little"))
    if start.startswith(_IMAGE_MAGIC) and known:
        download = Download(path.resolve(), *known)
        if start.startswith(_TABLE_MAGIC, _TABLE_ADDRESS - download.address):
            return download
    raise Refused(
        f"{path} is not a whole image for an ESP32 with Wi-Fi: take your board's .bin file, not "
        ".app-bin or .uf2, from micropython.org/download"
    )


def write(port: str, download: Download) -> None:
    """Erases the whole flash and writes the image, unless that is for another kind of chip."""
    open_port(port).close()
    # Without --chip, esptool would write an image whose bootloader lies elsewhere, with a note.
    command = [sys.executable, "-m", "esptool", "--chip", download.chip, "--port", port]
    command += ["--baud", "460800", "write-flash", "--erase-all"]
    command += [hex(download.address), str(download.path)]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        said = " ".join(done.stderr.rpartition("occurred:")[2].split())
        said = said.partition(" Wrong chip argument")[0].partition(" For troubleshooting")[0]
        raise Refused(f"esptool couldn't write {download.path.name}: {said}")
    _wait_for_port(port)


def _wait_for_port(port: str) -> None:
    """A chip that is its own USB device vanishes as esptool resets it."""
    for _ in range(_RETURN_SECONDS):
        time.sleep(1)
        if Path(port).exists():
            return
    raise OSError("MicroPython is written, but the port has gone: go on without --micropython")
