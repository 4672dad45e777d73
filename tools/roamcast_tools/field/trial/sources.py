"""Where logs come from: a folder, such as a mounted card, or a node's state folder over SSH."""

import os
import re
import shlex
import stat
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol, TypeVar

from roamcast.errors import Refused
from roamcast_host.protocol import STATE_AT_HOME
from roamcast_tools.common.sudo import helper

PI_STATE = "/var/lib/roamcast"
HEAD_BYTES = 80
_PIECE_BYTES = 1 << 22
_Result = TypeVar("_Result")

# A card's root or the folder that it is mounted in; a state folder; an emulated or collected run.
_PI_STATES = (PI_STATE[1:], f"*{PI_STATE}")
_PLACES = (*(f"{state}/log" for state in _PI_STATES), "log", ".", "*/log", "nodes/*/log")
_SAFE_NAME = re.compile(r"[0-9a-f][0-9a-f-]*\.jsonl")
_LISTING = f"""echo logs; for f in [0-9a-f]*.jsonl; do
    [ -f "$f" ] || continue; [ -r "$f" ] || {{ echo "no permission to read $f" >&2; exit 1; }}
    echo "$f/$(wc -c <"$f")/$(head -c {HEAD_BYTES} "$f" | tr -cd ' -~')"; done"""
_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=5", "Compression=yes")


class Log(NamedTuple):
    name: str
    size: int
    head: bytes
    """How it begins, which tells whose it is. Cloned cards share their host name."""


class Source(Protocol):
    label: str

    def logs(self) -> list[Log]: ...

    def append(self, log: Log, start: int, copy: BinaryIO) -> None:
        """Writes the log from `start` on. What arrives before an `OSError` stays written."""

    def remove(self, marks: list[str]) -> None:
        """Those that are there, if this user may: a card can be mounted read-only."""


class Folder:
    """A folder of logs at `inside` of a folder that the user named, and read as root if need be."""

    def __init__(self, named: Path, inside: Path = Path(), as_root: bool = False) -> None:
        self.label = str(named / inside)
        self._place = _Place(named, inside)
        self._as_root = as_root

    def logs(self) -> list[Log]:
        return self._do(self._place.logs)

    def append(self, log: Log, start: int, copy: BinaryIO) -> None:
        while piece := self._do(partial(self._place.read, log.name, start, _PIECE_BYTES)):
            copy.write(piece)
            start += len(piece)

    def remove(self, marks: list[str]) -> None:
        with suppress(OSError):
            self._do(partial(self._place.remove, marks))

    def _do(self, step: Callable[[], _Result]) -> _Result:
        return helper.call(step) if self._as_root else step()


class _Place(NamedTuple):
    """A card may hold any link, so root follows none below the folder that was named."""

    named: Path
    inside: Path

    def logs(self) -> list[Log]:
        with self._opened() as folder:
            names = sorted(filter(_SAFE_NAME.fullmatch, os.listdir(folder)))
            found = {name: os.lstat(name, dir_fd=folder) for name in names}
        return [
            Log(name, each.st_size, self.read(name, 0, HEAD_BYTES))
            for name, each in found.items()
            if stat.S_ISREG(each.st_mode)
        ]

    def read(self, name: str, start: int, size: int) -> bytes:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with self._opened() as folder, open(os.open(name, flags, dir_fd=folder), "rb") as file:
            file.seek(start)
            return file.read(size)

    def remove(self, marks: list[str]) -> None:
        with self._opened() as folder:
            for name in marks:
                with suppress(OSError):
                    os.unlink(name, dir_fd=folder)

    @contextmanager
    def _opened(self) -> Iterator[int]:
        flags = os.O_RDONLY | os.O_DIRECTORY
        with ExitStack() as opened:
            if os.geteuid():
                folder = os.open(self.named / self.inside, flags)
                opened.callback(os.close, folder)
            else:
                opened.callback(os.close, folder := os.open(self.named, flags))
                for name in self.inside.parts:
                    if stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
                        raise OSError(f"root doesn't follow the link {name}: name what it leads to")
                    folder = os.open(name, flags | os.O_NOFOLLOW, dir_fd=folder)
                    opened.callback(os.close, folder)
            yield folder


def folders_on(card: Path) -> list[Folder]:
    if _closed(card):
        helper.obtain(f"to read the logs on {card}")
    return [Folder(card, inside, helper.at_hand()) for inside in helper.call(_find, card)]


def _closed(card: Path) -> bool:
    """A Pi's state folder is open only to its own users. Other closed folders don't count."""
    try:
        card.stat()
        states = [path for place in _PI_STATES for path in card.glob(place)]
        paths = [card, *states, *(log for state in states for log in state.glob("log"))]
        return not all(os.access(path, os.R_OK) for path in [*paths, *_logs_on(card)])
    except OSError as error:
        return isinstance(error, PermissionError)


def _find(card: Path) -> list[Path]:
    if not card.is_dir():
        raise Refused(f"{card}: no such folder")
    if not (folders := {path.parent.relative_to(card) for path in _logs_on(card)}):
        raise Refused(
            f"{card} holds no logs: name a card's root partition, which has {PI_STATE[1:]}, "
            "or a state folder"
        )
    return sorted(folders)


def _logs_on(card: Path) -> list[Path]:
    files = (path for place in _PLACES for path in card.glob(f"{place}/*.jsonl"))
    return [path for path in files if _SAFE_NAME.fullmatch(path.name) and not path.is_symlink()]


class Ssh:
    """Uses the system's ssh, with the user's keys and settings, and only a shell at the far end."""

    def __init__(self, host: str, state: str | None, config: Path | None) -> None:
        self.label = host
        self._enter = f"{_change_to_logs(state)} || exit"
        self._options = ["-T", *(["-F", str(config)] if config else [])]
        self._options += [f"-o{option}" for option in _OPTIONS]

    def logs(self) -> list[Log]:
        # Where ssh would ask about a new host, accept it. A changed key is still refused.
        if b"stricthostkeychecking ask" in self._run("", "-G"):
            self._options.append("-oStrictHostKeyChecking=accept-new")
        lines = self._run(f"{self._enter}; {_LISTING}").decode("ascii", "replace")
        if not lines.startswith("logs\n"):
            raise OSError("its shell prints text at login, which would get into the logs")
        listed = re.findall(rf"(?m)^({_SAFE_NAME.pattern})/ *([0-9]{{1,12}})/(.*)$", lines)
        return [Log(name, int(size), head.encode()) for name, size, head in listed]

    def append(self, log: Log, start: int, copy: BinaryIO) -> None:
        command = f"tail -c +{start + 1} {log.name} | head -c {log.size - start}"
        self._run(f"{self._enter}; {command}", output=copy)

    def remove(self, marks: list[str]) -> None:
        with suppress(OSError):
            self._run(f"{self._enter}; rm -f {shlex.join(marks)}")

    def _run(self, command: str, *options: str, output: BinaryIO | None = None) -> bytes:
        try:
            done = subprocess.run(
                ["ssh", *self._options, *options, "--", self.label, command],
                stdin=subprocess.DEVNULL,
                stdout=output or subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except FileNotFoundError:
            raise OSError("ssh is not installed") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().splitlines() or ["ssh failed"]
            raise OSError("".join(filter(str.isprintable, said[-1]))[:200])
        return done.stdout


def _change_to_logs(state: str | None) -> str:
    """A shell command. A login starts in the user's home, so `~/` can be left out."""
    if state is None:
        return f"if [ -d {PI_STATE} ]; then cd {PI_STATE}/log; else cd ./{STATE_AT_HOME}/log; fi"
    folder = state if state.startswith("/") else "./" + state.removeprefix("~/")
    return f"cd {shlex.quote(folder)}/log"
