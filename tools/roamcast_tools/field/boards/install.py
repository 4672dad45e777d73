"""Makes a board that has MicroPython into a node or a modem.

Everything is checked first. Then the files go to a folder of their own, and are moved into place
only when all have arrived whole, so a refusal or a pulled cable leaves the old installation.
"""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from zlib import crc32

from roamcast.errors import Refused
from roamcast.services import saved_keys
from roamcast_tools.field.boards.bundle import stage
from roamcast_tools.field.boards.console import Console, connect
from roamcast_tools.field.boards.logs import FOLDER as LOG_FOLDER
from roamcast_tools.field.owner import Member, Owner

CONFIG = "node/config.json"
CONFIG_VERSION = 1
LAST_CHANNEL = 11  # ESP-IDF's default country has no more, and MicroPython sets no other
MAIN = b"""import os

if "switch" in os.listdir("node"):
    from roamcast_stage import run as main
else:
    from roamcast_firmware.start import main

main()
"""
_WITHOUT_STAGE = b"from roamcast_firmware.start import main\n\nmain()\n"  # as installed by hand
STAGE = "node.new"
# From `roamcast set`: they would outrank new ones.
_SETTINGS = f"node/state/{saved_keys.SETTINGS.hex()}"
_STATE_BYTES = 160 * 1024  # for kept events, and for the log's files to end in part-used blocks
_START_SECONDS = 60
_UPGRADE = "write a recent MicroPython for the ESP32 with --micropython FILE.bin"

HELPERS = """
import machine, sys
def remove(path):
    if exists(path) and os.stat(path)[0] & 0x4000:
        for name in os.listdir(path):
            remove(path + '/' + name)
        os.rmdir(path)
    elif exists(path):
        os.remove(path)
def make(folder):
    if folder and not exists(folder):
        make(folder.rpartition('/')[0])
        os.mkdir(folder)
def works(code):
    try:
        exec(code)
        return True
    except Exception:
        return False
def move_in(stage, paths):
    if exists('node/switch/trial/kept') and exists('node/switch/trial/app.py'):
        os.rename('node/switch/trial/app.py', 'app.py')
    for name in ('switch', 'parcels'):
        if exists('node/' + name):
            os.rename('node/' + name, stage + '/' + name)
    make('lib')
    for name in os.listdir('lib'):
        if name.startswith('roamcast'):
            remove('lib/' + name)
    for number, path in enumerate(paths):
        make(path.rpartition('/')[0])
        os.rename('%s/%d' % (stage, number), path)
    remove('node/updated')
    make('node/state')
    make('node/log')
"""
_NEEDS = {
    "ESP-NOW": "import aioespnow",
    "AES": "import cryptolib",
    "half-precision floats": "import struct; struct.pack('>e', 0.0)",
}


class Bundle(NamedTuple):
    """What every board of a batch gets."""

    files: dict[str, bytes]  # by path on the board
    config: dict[str, Any]
    owner: Owner | None = None
    stacks: Sequence[str] = ()


class Installed(NamedTuple):
    id: int | None  # a modem has none
    chip: str
    app: bool
    main_saved_as: str | None


def install(port: str, bundle: Bundle, node_id: int | None) -> Installed:
    """Raises `Refused` with the board unchanged, or OSError if it fails or doesn't come up."""
    with connect(port) as console:
        console.run(HELPERS)
        check_interpreter(console, bundle.files)
        chip = console.value("machine.unique_id()").hex()
        present = _present_config(console)
        if node_id is None:
            node_id = _own_id(present, chip)
        config = {"v": CONFIG_VERSION} | bundle.config | {"id": node_id, "chip": chip}
        member = Member("leaf" if config["mode"] == "leaf" else "board", chip, [*bundle.stacks])
        if bundle.owner:
            secret = bundle.owner.fresh_secret(node_id, member)
            config |= {"secret": secret.value.hex(), "since": secret.since}
        files = bundle.files | stage() | {CONFIG: json.dumps(config).encode(), "main.py": MAIN}
        try:
            console.run(f"remove({STAGE!r})")  # of an attempt that was cut short
            _check_node_room(console, files, config)
            logging.info("%s: copying %d KB", port, sum(map(len, files.values())) // 1024)
            console.run(f"make({STAGE!r})")
            for number, data in enumerate(files.values()):
                console.write(f"{STAGE}/{number}", data)
            saved_as = _save_main(console)
            console.run(f"move_in({STAGE!r}, {list(files)!r})")
            if bundle.owner:
                bundle.owner.enrol(node_id, member)
            console.run(f"remove({_SETTINGS!r})")
        finally:
            with suppress(Exception):  # the first failure is the one to report
                console.run(f"remove({STAGE!r})")
        node = config["mode"] != "modem"
        app = node and (console.exists("app.py") or console.exists("app.mpy"))
        _start(console)
    return Installed(node_id if node else None, chip, app, saved_as)


def check_interpreter(console: Console, files: dict[str, bytes]) -> None:
    release = ".".join(map(str, console.value("tuple(sys.implementation.version[:3])")))
    reads = console.value("getattr(sys.implementation, '_mpy', 0) & 0xFF")
    built = next(data[1] for path, data in files.items() if path.endswith(".mpy"))
    if reads != built:
        remedy = _UPGRADE if reads < built else f"pip install 'mpy-cross=={release}.*'"
        raise Refused(
            f"MicroPython {release} on the board can't load .mpy files of version {built}: {remedy}"
        )
    for feature, probe in _NEEDS.items():
        if not console.value(f"works({probe!r})"):
            raise Refused(f"MicroPython {release} on the board has no {feature}: {_UPGRADE}")


def _present_config(console: Console) -> dict[str, Any]:
    """Empty if it is missing or damaged. A newer release's state would be misread by this code."""
    try:
        config = dict(json.loads(console.read(CONFIG))) if console.exists(CONFIG) else {}
    except (ValueError, TypeError):
        return {}
    if type(version := config.get("v")) is int and version > CONFIG_VERSION:
        raise Refused("a newer Roamcast is on the board: upgrade, or erase it with --micropython")
    return config


def _own_id(config: dict[str, Any], chip: str) -> int:
    """The id that the board has, unless it came with a copy of another's flash; else the chip's."""
    if config.get("chip") == chip and type(node_id := config.get("id")) is int:
        return node_id
    # The last three bytes of a MAC address tell apart all chips that share the first three. The
    # id stays below 2^30, where a board needs no heap for a number.
    mac = bytes.fromhex(chip)
    return crc32(mac[:-3]) % 64 << 24 | int.from_bytes(mac[-3:])


def _check_node_room(console: Console, files: dict[str, bytes], config: dict[str, Any]) -> None:
    spare, remedy = 0, ""
    if config["mode"] != "modem":
        spare = _STATE_BYTES
        if config["log"] != "off":
            spare += max(0, config["log_kb"] * 1024 - sum(console.sizes(LOG_FOLDER).values()))
            remedy = ", or lower --log-kb"
    check_room(console, files, spare, remedy)


def check_room(console: Console, files: dict[str, bytes], spare: int = 0, remedy: str = "") -> None:
    block, _, _, _, free_blocks = console.value("tuple(os.statvfs('/'))[:5]")
    needed = spare + sum((len(data) // block + 1) * block for data in files.values())
    free = free_blocks * block
    if needed > free:
        raise Refused(
            f"the board's flash has {free // 1024} KB free and needs {needed // 1024}: "
            f"remove files from it{remedy}"
        )


def _save_main(console: Console) -> str | None:
    """Moves somebody's own `main.py` out of the way, and returns its new name."""
    if not console.exists("main.py") or console.read("main.py") in (MAIN, _WITHOUT_STAGE):
        return None
    name = "main.py.old"
    while console.exists(name):
        name += ".old"
    console.run(f"os.rename('main.py', {name!r})")
    return name


def _start(console: Console) -> None:
    console.start()
    place = None  # within a traceback, its innermost line so far
    for line in console.lines(_START_SECONDS):
        if line.startswith("roamcast: ") and line.endswith(" is up"):
            return
        if line.startswith("Traceback"):
            place = ""
        elif place is not None and line.startswith("  File"):
            if "app.py" in line or "app.py" not in place:
                place = line.strip()
        elif place is not None:
            raise OSError(f"installed, but it failed as it started: {line} ({place})")
    raise OSError(f"installed, but it didn't come up in {_START_SECONDS} s: see `mpremote repl`")
