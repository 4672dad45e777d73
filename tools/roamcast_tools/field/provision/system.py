"""A Pi's root file system, seen from outside."""

import os
import re
import struct
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from roamcast.errors import Refused

_OLDEST_PYTHON = (3, 11)
_PROCESSORS = {183: "aarch64", 40: "arm"}  # by ELF's e_machine
_MOST_LINKS = 40


class Target(NamedTuple):
    """What decides which wheels fit."""

    processor: str
    python: str

    def __str__(self) -> str:
        return f"Python {self.python} on {self.processor}"


class System:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        if not self.root.is_dir():
            raise Refused(f"{root} is not a folder: mount the card, and give its root partition")
        if (self.root / "cmdline.txt").exists():
            raise Refused(f"{root} is a card's boot partition: give the other one, called rootfs")
        if not self.has("/etc/os-release") or not self.has("/lib/systemd/systemd"):
            raise Refused(f"{root} is not the root of a system with systemd: give a card's rootfs")
        if not self.has("/etc/rpi-issue") and not self.has("/boot/firmware"):
            raise Refused(f"{root} is not a Raspberry Pi's system: it has no etc/rpi-issue")
        self.target = self._read_target()

    def has(self, path: str) -> bool:
        return os.path.exists(self.follow(path))

    def place(self, path: str) -> Path:
        """Where `path` itself lies, even if it is a link."""
        inside = PurePosixPath(path)
        return self.follow(str(inside.parent)) / inside.name

    def follow(self, path: str) -> Path:
        """Follows links as the Pi would. An absolute one must never lead to this machine's file."""
        here, ahead, links = self.root, path.split("/"), 0
        while ahead:
            name = ahead.pop(0)
            if name == "..":
                here = here if here == self.root else here.parent
            elif name and os.path.islink(here / name):
                if (links := links + 1) > _MOST_LINKS:
                    raise Refused(f"{here / name} is part of a loop of links")
                destination = os.readlink(here / name)
                here = self.root if destination.startswith("/") else here
                ahead[:0] = destination.split("/")
            else:
                here /= name
        return here

    def _read_target(self) -> Target:
        python = self.follow("/usr/bin/python3")
        named = re.fullmatch(r"python(\d+)\.(\d+)", python.name)
        if not named or not python.is_file():
            raise Refused(f"{self.root} has no usr/bin/python3: use Raspberry Pi OS")
        version = f"{named[1]}.{named[2]}"
        if (int(named[1]), int(named[2])) < _OLDEST_PYTHON:
            raise Refused(
                f"{self.root} has Python {version}, which is too old: "
                "use Raspberry Pi OS 12 (Bookworm) or later"
            )
        with python.open("rb") as file:
            magic, machine = struct.unpack("<4s14xH", file.read(20).ljust(20))
        if magic != b"\x7fELF" or machine not in _PROCESSORS:
            raise Refused(f"{self.root} is not a Raspberry Pi's system: its Python is not for ARM")
        return Target(_PROCESSORS[machine], version)
