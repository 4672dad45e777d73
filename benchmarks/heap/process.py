"""The default image's firmware under MicroPython, on the stand-ins for an ESP32's modules."""

import json
import os
import shutil
import subprocess
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import mpy_cross
from mpremote.romfs import make_romfs

from roamcast_tools.field.boards.bundle import stage
from roamcast_tools.field.boards.install import MAIN

ROOT = Path(__file__).resolve().parents[2]
HERE = Path(__file__).parent
MICROPYTHON = ROOT / ".tools/armhf/micropython32"
KEY = bytes(range(16))
SECRET = bytes(range(32))
# The caps, in the order in which a census counts their tables. Of several, it gives the emptiest.
TABLES = (
    *("subscriptions", "publishers", "sources", "neighbours", "strangers", "subscribers"),
    *("offers", "custody", "cache", "queue", "transfers", "kept", "kept_bytes"),
)
_START = "import weigh, main"
_PIPE = 30_000  # bytes that can surely be written without waiting


class Failed(Exception):
    """The board has stopped. The message is what it printed."""


class Census(NamedTuple):
    used: int  # bytes of heap, after a collection
    free: int
    stand_ins: int  # bytes of `used`
    percent: int  # of the board profile's caps
    shed: int  # drops for lack of memory, so far
    delivered: int
    reports: int  # of telemetry, so far
    sizes: dict[str, int]  # of each table, by the name of its cap


def bits(micropython):
    script = "import struct; print(8 * struct.calcsize('P'))"
    return int(subprocess.check_output([micropython, "-c", script]))


class Board:
    def __init__(
        self, image, folder, heap_kb, in_place, app, subscriptions, micropython, counter="census"
    ):
        _install(image, folder, app, counter)
        if in_place:
            with redirect_stdout(None):
                (folder / "lib.romfs").write_bytes(make_romfs(str(folder / "lib"), mpy_cross=False))
        self.process = subprocess.Popen(
            [micropython, "-X", f"heapsize={heap_kb}k", "-c", "import rom;" * in_place + _START],
            cwd=folder,
            env={
                "MICROPYPATH": "/rom:" * in_place + ".frozen:lib:.",
                "PATH": os.environ["PATH"],
                "SUBSCRIPTIONS": str(subscriptions),
            },
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self.folder = folder
        self.now = 0
        self.sent = []
        self.censuses = []
        self.costs = []  # as `meter` last gave them
        self._script = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def hear(self, frame, after, count=False):
        """Lets `after` ms pass, then delivers a frame. With `count`, takes censuses as it does."""
        self.now += after
        self._script += after.to_bytes(2, "big") + bytes((count, len(frame))) + frame
        if len(self._script) > _PIPE:
            self.catch_up()

    def catch_up(self):
        """Waits until the board has heard all so far, and collects what it has sent."""
        os.write(self.process.stdin.fileno(), self._script + b"\0\0\2\0")
        self._script = b""
        other = []
        for line in self.process.stdout:
            match line.decode().split():
                case ["done"] if not other:
                    return
                case ["done"]:
                    break
                case ["sent", frame]:
                    self.sent.append(bytes.fromhex(frame))
                case ["census", *words]:
                    numbers = list(map(int, words))
                    tables = dict(zip(TABLES, numbers[-len(TABLES) :], strict=True))
                    self.censuses.append(Census(*numbers[: -len(TABLES)], tables))
                case ["costs", *words]:
                    self.costs = list(map(int, words))
                case words if words[-1:] != ["up"]:
                    other.append(line.decode())
        raise Failed("".join(other))


def _install(image, folder, app, counter):
    """As `flash` does, with the image compiled and the app as source; then the stand-ins."""
    shutil.copytree(image, folder / "lib")
    shutil.copyfile(HERE / "apps" / app, folder / "app.py")
    (folder / "main.py").write_bytes(MAIN)
    if app == "updated.py":
        shutil.copyfile(HERE / "apps/sensor.py", folder / "sensor.py")
    for path, code in stage().items():
        (folder / path).write_bytes(code)
    for name in ("state", "log"):
        (folder / "node" / name).mkdir(parents=True)
    config = {"v": 1, "mode": "node", "id": 7, "channel": 1, "stack": "adaptive", "options": {}}
    config |= {
        "keys": [KEY.hex()],
        "log": "brief",
        "log_kb": 256,
        "secret": SECRET.hex(),
        "since": 0,
    }
    (folder / "node/config.json").write_text(json.dumps(config))
    stand_ins = {path.stem: path for path in (ROOT / "tests/support/esp32").glob("*.py")}
    stand_ins |= {path.stem: path for path in HERE.glob("board/*.py")}
    stand_ins["census"] = stand_ins[counter]
    for name, path in stand_ins.items():
        options = ("-X", "no-source-lines", "-s", name, "-o", folder / f"lib/{name}.mpy", "-")
        mpy_cross.run(*options, stdin=subprocess.PIPE).communicate(path.read_bytes())
