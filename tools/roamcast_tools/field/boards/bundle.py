"""The files that `roamcast flash` puts on a board."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from roamcast.errors import Refused
from roamcast_host.files import read_text
from roamcast_tools.field import image

_MAIN = re.compile(rb"^(async\s+def\s+main\b|main\s*=|from\s.*\bmain\b)", re.MULTILINE)
_READ = re.compile(rb"^(def\s+read\b|read\s*=|from\s.*\bread\b)", re.MULTILINE)


def code(stacks: Sequence[str], leaf: bool = False) -> dict[str, bytes]:
    """The compiled image, by path on the board: what `mip` would install."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = image.build(folder, stacks, leaf=leaf)
        return {f"lib/{path}": (folder / path).read_bytes() for path in paths}


def app(path: Path, leaf: bool = False) -> dict[str, bytes]:
    """The user's app, once it is seen to compile, as the plain UTF-8 that a board needs."""
    source = read_text(path, "app").encode()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.py").write_bytes(source)
        command = [sys.executable, "-m", "mpy_cross", "app.py"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        *_, place, cause = ["", "", *done.stderr.splitlines()]
        line = place.partition('app.py"')[2]
        raise Refused(f"{path}{line}: {cause}")
    if leaf and not _READ.search(source):
        raise Refused(f"{path} has no `def read()`, which a leaf needs: `roamcast init` writes one")
    if not leaf and not _MAIN.search(source):
        raise Refused(f"{path} has no `async def main(node)`: `roamcast init` writes one")
    return {"app.py": source}
