"""Where logs come from: a folder, such as a mounted card, or a node's state folder over SSH."""

import re
import shlex
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from roamcast.errors import Refused

PI_STATE = "/var/lib/roamcast"
_USER_STATE = ".local/state/roamcast"
HEAD_BYTES = 80

# A card's root or the folder that it is mounted in; a state folder; an emulated or collected run.
_PLACES = (f"{PI_STATE[1:]}/log", f"*{PI_STATE}/log", "log", ".", "*/log", "nodes/*/log")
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
    def __init__(self, path: Path) -> None:
        self.label = str(path)
        self._path = path

    def logs(self) -> list[Log]:
        found = []
        for path in sorted(self._path.iterdir()):
            if _SAFE_NAME.fullmatch(path.name) and path.is_file() and not path.is_symlink():
                with path.open("rb") as file:
                    found.append(Log(path.name, path.stat().st_size, file.read(HEAD_BYTES)))
        return found

    def append(self, log: Log, start: int, copy: BinaryIO) -> None:
        with (self._path / log.name).open("rb") as file:
            file.seek(start)
            shutil.copyfileobj(file, copy)

    def remove(self, marks: list[str]) -> None:
        for name in marks:
            with suppress(OSError):
                (self._path / name).unlink()


def folders_on(card: Path) -> list[Folder]:
    if not card.is_dir():
        raise Refused(f"{card}: no such folder")
    files = (path for place in _PLACES for path in card.glob(f"{place}/*.jsonl"))
    folders = sorted({path.parent for path in files if _SAFE_NAME.fullmatch(path.name)})
    if not folders:
        raise Refused(
            f"{card} holds no logs that you may read: name a card's root partition, which has "
            f"{PI_STATE[1:]}, or a state folder; a card may need sudo"
        )
    return [Folder(folder) for folder in folders]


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
        return f"if [ -d {PI_STATE} ]; then cd {PI_STATE}/log; else cd ./{_USER_STATE}/log; fi"
    folder = state if state.startswith("/") else "./" + state.removeprefix("~/")
    return f"cd {shlex.quote(folder)}/log"
