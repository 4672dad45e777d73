"""The files that `roamcast flash` puts on a board."""

import ast
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from roamcast.errors import Refused
from roamcast_host.files import read_text
from roamcast_tools.field import image
from roamcast_tools.field.image.contents import PACKAGES
from roamcast_tools.field.image.sources import Sources

_MAIN = re.compile(rb"^(async\s+def\s+main\b|main\s*=|from\s.*\bmain\b)", re.MULTILINE)
_READ = re.compile(rb"^(def\s+read\b|read\s*=|from\s.*\bread\b)", re.MULTILINE)


def code(stacks: Sequence[str], leaf: bool = False) -> dict[str, bytes]:
    """The compiled image, by path on the board: what `mip` would install."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = image.build(folder, stacks, leaf=leaf)
        return {f"lib/{path}": (folder / path).read_bytes() for path in paths}


def stage() -> dict[str, bytes]:
    """The boot stage, which is no part of the image."""
    sources = Sources(PACKAGES)
    text = ast.unparse(sources.read("roamcast_firmware.stage"))
    return image.compile_all(sources, {"roamcast_stage": text})


def app(path: Path, leaf: bool = False) -> dict[str, bytes]:
    source, suits = checked(path)
    if leaf and "leaf" not in suits:
        raise Refused(f"{path} has no `def read()`, which a leaf needs: `roamcast init` writes one")
    if not leaf and "board" not in suits:
        raise Refused(f"{path} has no `async def main(node)`: `roamcast init` writes one")
    return {"app.py": source}


def checked(path: Path) -> tuple[bytes, set[str]]:
    """An app that is seen to compile, as the plain UTF-8 that a board needs, and what it suits."""
    source = read_text(path, "app").encode()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.py").write_bytes(source)
        command = [sys.executable, "-m", "mpy_cross", "app.py"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        *_, place, cause = ["", "", *done.stderr.splitlines()]
        line = place.partition('app.py"')[2]
        raise Refused(f"{path}{line}: {cause}")
    entries = {"board": _MAIN, "leaf": _READ}
    return source, {kind for kind, entry in entries.items() if entry.search(source)}
