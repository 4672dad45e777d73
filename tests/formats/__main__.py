"""Writes the samples of the release that pyproject.toml names: python -m tests.formats

A part that is there already is never written again.
"""

import shutil
import tempfile
from pathlib import Path

import samples
from nodes import Machine

from .versions import RELEASE
from .writers import air, boards, lab, linux, surface, updates

PARTS = {
    "surface": surface.write,
    "air": air.write,
    "linux": linux.write,
    "boards": boards.write,
    "lab": lab.write,
    "updates": updates.write,
}


def main():
    release = samples.FOLDER / RELEASE
    if not release.exists():
        shutil.copytree(samples.releases()[-1] / "written", release / "written")
    for name, write in PARTS.items():
        if not (release / name).exists():
            print("writing", release / name)
            with tempfile.TemporaryDirectory() as scratch, Machine(Path(scratch)) as machine:
                (draft := Path(scratch, "draft")).mkdir()
                write(draft, release / "written", machine)
                shutil.copytree(draft, release / name)


main()
