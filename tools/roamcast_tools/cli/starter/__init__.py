"""What `roamcast init` writes. The files lie in `files/`, and are data: nothing imports them."""

import os
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

from roamcast.errors import Refused
from roamcast_host.files import refusing

FILES = {
    "scenario.toml": "a small moving network, to simulate or emulate",
    "node.toml": "a Linux node's settings",
    "app.py": "an app that runs on Linux, in the emulator and on an ESP32",
    "sensor.py": "an ESP32 app that reads and switches pins",
    "leaf.py": "an ESP32 app that sleeps on a battery",
}


def write(folder: Path) -> list[str]:
    """Writes the files that `folder` lacks, and gives their names. After a failure, none stays."""
    missing = [name for name in FILES if not os.path.lexists(folder / name)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise Refused(f"can't use {folder} as a folder: {reason}") from None
    with ExitStack() as undo:
        for name in missing:
            with refusing(f"can't write {folder / name}"), (folder / name).open("xb") as file:
                undo.callback((folder / name).unlink)
                file.write((files(__name__) / "files" / name).read_bytes())
        undo.pop_all()
    return missing
