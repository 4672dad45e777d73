"""Builds stacks of the user's own into an image, under the names that they have on Linux."""

import re
from collections.abc import Iterable
from pathlib import Path

import roamcast.stacks
from roamcast.errors import Refused
from roamcast.stacks import CHECKSUMS, STACKS
from roamcast_host import stack_file
from roamcast_host.files import read_text

# A board would find its own module of such a name first.
_TAKEN = (
    *("aioespnow", "app", "bluetooth", "boot", "btree", "cryptolib", "deflate", "esp", "esp32"),
    *("espnow", "framebuf", "machine", "main", "micropython", "network", "uctypes", "vfs"),
)


def with_files(words: Iterable[str]) -> tuple[list[str], dict[str, tuple[Path, str]]]:
    """The words with each file under its stack's name, and the modules that the files bring.

    Among those is the table of stacks, which gains their rows.
    """
    words = list(words)
    files = stack_file.load_all(filter(stack_file.is_file, words))
    for path in files.values():
        if path.stem in _TAKEN:
            raise Refused(f"{path}: rename it, since a board has another module named {path.stem}")
    modules = {path.stem: (path, read_text(path, "stack file")) for path in files.values()}
    if files:
        table = Path(roamcast.stacks.__file__)
        text = _extended(table.read_text("utf-8"), "STACKS", {n: STACKS[n] for n in files})
        text = _extended(text, "CHECKSUMS", {name: CHECKSUMS[name] for name in files})
        modules[roamcast.stacks.__name__] = table, text
    return [Path(word).name if stack_file.is_file(word) else word for word in words], modules


def _extended(source: str, table: str, rows: object) -> str:
    """With further rows on the dict's first line, so that no other line's number changes."""
    start = re.search(rf"(?m)^{table}\b.* = {{", source)
    assert start, table
    return f"{source[: start.end()]}{repr(rows)[1:-1]},{source[start.end() :]}"
