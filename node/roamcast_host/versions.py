"""The name of this Roamcast's portable code, which boards built from it report as their image."""

from binascii import crc32
from functools import cache
from importlib.util import find_spec
from pathlib import Path

PORTABLE = ("roamcast", "roamcast_runtime", "roamcast_firmware")


@cache
def image_name() -> str:
    """It goes by the sources, so a Pi, a board and a leaf of one release agree."""
    check = 0
    for package in PORTABLE:
        spec = find_spec(package)
        for path in sorted(Path(spec.origin).parent.rglob("*.py")) if spec and spec.origin else ():
            check = crc32(path.read_bytes(), check)
    return f"{check >> 8:06x}"
