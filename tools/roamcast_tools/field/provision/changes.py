"""Brings a system to a wanted set of files, and stores what is needed to take that back.

Everything new is first written beside its place, so a full or read-only card is left as it was.
Then the record is put in place, and only then the rest: whatever an interruption leaves, another
run completes or undoes.
"""

import base64
import json
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from roamcast.errors import Refused
from roamcast_host.files import write_whole
from roamcast_tools.common.folder import remove
from roamcast_tools.field.provision.system import System

RECORD = "/etc/roamcast/provisioned.json"
VERSION = 1


@dataclass(frozen=True)
class File:
    data: bytes
    mode: int = 0o644


@dataclass(frozen=True)
class Link:
    destination: str


@dataclass(frozen=True)
class Tree:
    files: Mapping[str, bytes] = field(repr=False)

    @staticmethod
    def read(folder: Path) -> "Tree":
        """Without the bytecode that the Pi adds."""
        paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
        return Tree({str(p.relative_to(folder)): _held(p) for p in paths if not _is_folder(p)})


Entry = File | Link | Tree


class Change(NamedTuple):
    action: Literal["add", "replace", "restore", "remove"]
    path: str
    entry: Entry | None


class Changes:
    """What stands between a system and `wanted`. To want nothing is to undo."""

    def __init__(self, system: System, wanted: Mapping[str, Entry]) -> None:
        self._system = system
        self._wanted = wanted
        # What each path held before it was first changed, and the folders made for them.
        self._originals, self._folders = _read_record(system.place(RECORD))
        self.list = sorted(self._compare(), key=lambda change: change.path)

    def apply(self) -> None:
        place = self._system.place
        if self.list:
            for path, draft in self._write_drafts().items():
                if draft.is_dir() and not draft.is_symlink():
                    remove(place(path))
                draft.replace(place(path))
        for change in self.list:
            if change.entry is None:
                remove(place(change.path))
        if not self._wanted:
            remove(place(RECORD))
        elif self._originals.keys() - self._wanted.keys():
            # What has been given back is its owner's again, and no later undoing may touch it.
            self._originals = {p: each for p, each in self._originals.items() if p in self._wanted}
            write_whole(place(RECORD), [self._record().data])
        _remove_if_empty([place(folder) for folder in self._folders])
        os.sync()  # The card is about to be pulled out.

    def _compare(self) -> Iterator[Change]:
        for path in self._wanted.keys() | self._originals.keys():
            present = _read(self._system.place(path))
            goal = self._wanted.get(path) or self._originals[path]
            if present == goal:
                continue
            if path not in self._originals:
                if isinstance(present, Tree):
                    raise Refused(f"{self._system.place(path)} is in the way: move that folder")
                self._originals[path] = present
            if path in self._wanted:
                yield Change("replace" if present else "add", path, goal)
            else:
                yield Change("restore" if goal else "remove", path, goal)

    def _write_drafts(self) -> dict[str, Path]:
        entries = {change.path: change.entry for change in self.list if change.entry}
        places = {path: self._system.place(path) for path in [RECORD, *entries]}
        folders = sorted({up for each in places.values() for up in each.parents if not up.exists()})
        self._folders |= {f"/{folder.relative_to(self._system.root)}" for folder in folders}
        # Undoing adds nothing to the record, and must work on a card that is full.
        entries = {RECORD: self._record(), **entries} if self._wanted else entries
        drafts = {path: places[path].with_name(f".{places[path].name}.new") for path in entries}
        umask = os.umask(0o022)
        try:
            for folder in folders:
                folder.mkdir()
            for path, entry in entries.items():
                remove(drafts[path])
                _write(drafts[path], entry)
                _copy_owner(places[path], drafts[path])
            os.sync()
        except BaseException:
            for draft in drafts.values():
                with suppress(Refused):
                    remove(draft)
            _remove_if_empty(folders)
            raise
        finally:
            os.umask(umask)
        return drafts

    def _record(self) -> File:
        originals = {path: _to_json(entry) for path, entry in sorted(self._originals.items())}
        record = {"v": VERSION, "originals": originals, "folders": sorted(self._folders)}
        return File(json.dumps(record, indent=1).encode(), 0o600)  # An original may be a key.


def _read(path: Path) -> Entry | None:
    if path.is_symlink():
        return Link(os.readlink(path))
    if path.is_dir():
        return Tree.read(path)
    if path.is_file():
        return File(path.read_bytes(), stat.S_IMODE(path.stat().st_mode))
    if path.exists():
        raise Refused(f"{path} is in the way, and is no plain file: remove it")
    return None


def _is_folder(path: Path) -> bool:
    return stat.S_ISDIR(path.lstat().st_mode)


def _held(path: Path) -> bytes:
    """A link or a device would lead to this machine's files, so it is only seen to differ."""
    return path.read_bytes() if stat.S_ISREG(path.lstat().st_mode) else b"\0"


def _write(path: Path, entry: Entry) -> None:
    match entry:
        case Link(destination):
            path.symlink_to(destination)
        case File(data, mode):
            path.touch(0o600)
            path.write_bytes(data)
            path.chmod(mode)
        case Tree(files):
            for name, data in files.items():
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                (path / name).write_bytes(data)


def _copy_owner(place: Path, draft: Path) -> None:
    """A node that runs must still be able to read its key, which the Pi gave to it at boot."""
    with suppress(FileNotFoundError):
        old = place.lstat()
        os.chown(draft, old.st_uid, old.st_gid, follow_symlinks=False)


def _remove_if_empty(folders: list[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _to_json(entry: Entry | None) -> dict[str, Any] | None:
    if isinstance(entry, File):
        return {"data": base64.b64encode(entry.data).decode(), "mode": entry.mode}
    return {"link": entry.destination} if isinstance(entry, Link) else None


def _from_json(fields: dict[str, Any] | None) -> Entry | None:
    if fields is None:
        return None
    if "link" in fields:
        return Link(fields["link"])
    return File(base64.b64decode(fields["data"]), int(fields["mode"]))


def _read_record(path: Path) -> tuple[dict[str, Entry | None], set[str]]:
    if not os.path.lexists(path):
        return {}, set()
    try:
        record = json.loads(_held(path))
        if record["v"] == VERSION:
            originals = {path: _from_json(each) for path, each in record["originals"].items()}
            if all(Path(each).name not in ("", "..") for each in originals):
                return originals, set(record["folders"])
        elif record["v"] > VERSION:
            raise Refused(f"{path} was written by a newer Roamcast: use that one")
    except Refused:
        raise
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise Refused(f"{path} is damaged: remove it to provision afresh")
