"""An output folder that may be written again, without harm to files that aren't ours."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from roamcast.errors import Refused
from roamcast_host.files import refusing


def claim(out: Path, marker: str, names: Sequence[str]) -> None:
    """Refuses unless `names` in `out` are free, or a `marker` there says that we wrote them.

    Names alone prove nothing: a field trial's logs may lie in a folder called "nodes" too.
    """
    try:
        out.mkdir(parents=True, exist_ok=True)
        taken = [out / name for name in names if os.path.lexists(out / name)]
        if taken and not (out / marker).is_file():
            raise Refused(
                f"{taken[0]} would be replaced, and was not written by an earlier run: "
                "move it, or choose another --out"
            )
        (out / marker).write_text(f"Roamcast may replace {', '.join(names)} here.\n")
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise Refused(f"can't use {out} as the output folder: {reason}") from None


def remove(path: Path) -> None:
    """Removes a file, a folder or a link, but never what a link points to."""
    with refusing(f"can't remove {path}"):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
