"""The default image's firmware under MicroPython, on the stand-ins for an ESP32's modules."""

import json
import os
import shutil
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

import mpy_cross
from mpremote.romfs import make_romfs

ROOT = Path(__file__).resolve().parents[2]
MICROPYTHON = ROOT / ".tools/micropython/bin/micropython"
# The caps, in the order in which the app counts their tables. Of several, it gives the emptiest.
TABLES = (
    *("subscriptions", "publishers", "sources", "neighbours", "strangers", "subscribers"),
    *("offers", "custody", "cache", "queue", "transfers", "kept", "kept_bytes"),
)
_START = "import air; from roamcast_firmware.start import main; main()"
_PIPE = 30_000  # bytes that can surely be written without waiting


class Failed(Exception):
    """The board has stopped. The message is what it printed."""


class Board:
    def __init__(self, image, folder, key, heap_kb, in_place, subscriptions, micropython):
        _install(image, folder, key)
        if in_place:
            with redirect_stdout(None):
                (folder / "lib.romfs").write_bytes(make_romfs(str(folder / "lib"), mpy_cross=False))
        self.process = subprocess.Popen(
            [micropython, "-X", f"heapsize={heap_kb}k", "-c", "import rom;" * in_place + _START],
            cwd=folder,
            env={
                "MICROPYPATH": "/rom:" * in_place + ".frozen:lib",
                "SUBSCRIPTIONS": str(subscriptions),
            },
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self.now = 0
        self.sent = []
        self.censuses = []  # the free bytes, and the size of each table by its cap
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
                case ["census", free, *sizes]:
                    self.censuses.append(
                        (int(free), dict(zip(TABLES, map(int, sizes), strict=True)))
                    )
                case words if words[-1:] != ["up"]:
                    other.append(line.decode())
        raise Failed("".join(other))


def _install(image, folder, key):
    shutil.copytree(image, folder / "lib")
    for name in ("state", "log"):
        (folder / "node" / name).mkdir(parents=True)
    config = {"v": 1, "mode": "node", "id": 7, "channel": 1, "stack": "adaptive", "options": {}}
    config |= {"keys": [key.hex()], "log": "brief", "log_kb": 256}
    (folder / "node/config.json").write_text(json.dumps(config))
    stand_ins = {path.stem: path for path in (ROOT / "tests/support/esp32").glob("*.py")}
    stand_ins |= {path.stem: path for path in Path(__file__).with_name("board").glob("*.py")}
    for name, path in stand_ins.items():
        options = ("-X", "no-source-lines", "-s", name, "-o", folder / f"lib/{name}.mpy", "-")
        mpy_cross.run(*options, stdin=subprocess.PIPE).communicate(path.read_bytes())
