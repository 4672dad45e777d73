"""The files that each release wrote or read, and which every later one must still read."""

import tarfile

import pytest

from needs import ROOT
from roamcast_host.keys import Keys

FOLDER = ROOT / "tests/formats/samples"
KEYS = Keys(b"only a sample: 1", b"only a sample: 2", b"only a sample: 0")
READING = {"kind": "temp", "value": 31.5, "n": -(2**40), "ok": True, "raw": b"\0\xff"}
READING |= {"place": "Café", "tags": [1, 2]}


def releases():
    folders = (path for path in FOLDER.iterdir() if path.is_dir())
    return sorted(folders, key=lambda folder: [int(part) for part in folder.name.split(".")])


every_release = pytest.mark.parametrize("release", releases(), ids=lambda folder: folder.name)


def every(sample):
    """Gives a test the `path` of a sample, in each release that has it."""
    paths = {each.name: each / sample for each in releases() if (each / sample).exists()}
    return pytest.mark.parametrize("path", paths.values(), ids=paths)


def pack(folder, archive):
    """For what is too bulky to lie loose. The archive names no user and no time."""

    def impersonal(member):
        member.uid = member.gid = member.mtime = 0
        member.uname = member.gname = ""
        return member

    with tarfile.open(archive, "w:xz") as packed:
        packed.add(folder, ".", filter=impersonal)


def unpack(archive, folder):
    with tarfile.open(archive) as packed:
        for member in filter(tarfile.TarInfo.isfile, packed):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(packed.extractfile(member).read())
    return folder


def lacking(old, new, place=""):
    """The fields of some older JSON that are gone from the newer, or hold another type."""
    if isinstance(old, dict) and isinstance(new, dict):
        if place.endswith((".counters", ".drops")):  # they name only what has happened
            return []
        gone = [f"{place}.{name}" for name in old if name not in new]
        shared = [name for name in old if name in new]
        return gone + [
            f for name in shared for f in lacking(old[name], new[name], f"{place}.{name}")
        ]
    if isinstance(old, list) and isinstance(new, list):
        return lacking(old[0], new[0], f"{place}[]") if old and new else []
    kinds = {type(old), type(new)} - {type(None)}
    return [place] if len(kinds) > 1 and kinds != {int, float} else []
