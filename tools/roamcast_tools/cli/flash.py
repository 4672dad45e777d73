"""Put Roamcast on ESP32 boards, and check that each comes up.

A new board needs MicroPython first: add --micropython with the .bin file for it, from
micropython.org/download. Flashing again keeps a board's id, app, kept events and log.
`roamcast init` writes the apps that are named below. Each board gets a secret of its own for
`roamcast update`, from the owner's file, which is made beside the key if there is none.

Examples:
    roamcast flash /dev/ttyUSB0 /dev/ttyUSB1 --key network.key --app sensor.py
    roamcast flash /dev/ttyUSB3 --key network.key --leaf 300 --app leaf.py
    roamcast flash /dev/ttyUSB2 --modem    # for a node's --link serial:PORT
"""

import argparse
import logging
import os
from typing import Any

from roamcast.errors import Refused
from roamcast.leaves.leaf import INTERVALS
from roamcast.stacks import LAYERS, resolve
from roamcast_host.keys import read_keys
from roamcast_host.stack_file import is_file, known_as
from roamcast_tools.cli._input import assignments
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import path, whole
from roamcast_tools.common.terminal import show
from roamcast_tools.field.boards import batch, bundle, interpreter
from roamcast_tools.field.boards.install import LAST_CHANNEL, Bundle, Installed, install
from roamcast_tools.field.owner import obtain

_FOR_RELAYS = ("stack", "stacks", "option", "log", "log_kb")
_FOR_NODES = ("key", "open", "owner", "app", "id", *_FOR_RELAYS, "leaf")
_LOG_KB = 256


def configure(parser: Parser) -> None:
    add = parser.add
    add("ports")
    add("--key")
    add("--open")
    add("--owner")
    add("--modem", "make a modem for a computer, rather than a node", action="store_true")
    add("--leaf SECONDS", "make a sensor that wakes at this interval", type=whole(*INTERVALS))
    add("--app FILE", "has `async def main(node)`, or a leaf's `read()`", type=path)
    add("--micropython FILE", "first ERASE the board, and write this", type=path)
    add("--channel N", "the same on all", type=whole(1, LAST_CHANNEL), default=1)
    add("--id", "number the boards from N (default: by their chips)")
    add("--stack")
    add("--option")
    add("--stacks")
    add("--log", "how much a board logs (default: brief)")
    # A larger log would take longer to fetch than the watchdog lets a board be stopped.
    add("--log-kb N", f"flash for the log (default: {_LOG_KB})", type=whole(8, 4096))
    add("--json", "print the boards as JSON")


def run(args: argparse.Namespace) -> int:
    logging.basicConfig(level=logging.INFO, format="roamcast flash: %(message)s")
    download = args.micropython and interpreter.inspect(args.micropython)
    shared = _bundle(args)

    def flash(port: str) -> Installed:
        if download:
            logging.info("%s: writing MicroPython", port)
            interpreter.write(port, download)
        return install(port, shared, None if args.id is None else args.id + args.ports.index(port))

    boards, status = batch.on_each(args.ports, flash)
    lines = (f"{port}: {_describe(each, args.channel, args.leaf)}" for port, each in boards.items())
    show(args.json, [{"port": port} | board._asdict() for port, board in boards.items()], lines)
    ids = [board.id for board in boards.values() if board.id is not None]
    if len(set(ids)) < len(ids):
        raise OSError("two of these boards have the same id: number them afresh with --id")
    return status


def _bundle(args: argparse.Namespace) -> Bundle:
    config: dict[str, Any] = {"mode": "modem" if args.modem else "node", "channel": args.channel}
    if args.modem:
        _forbid(args, _FOR_NODES, "a modem only passes frames on")
        return Bundle(bundle.code(()), config)
    config |= _node_settings(args)
    if args.leaf is not None:
        _forbid(args, _FOR_RELAYS, "a leaf runs no stack and keeps no log")
        config |= {"mode": "leaf", "interval": args.leaf, "log": "off"}
        app = bundle.app(args.app, leaf=True) if args.app else {}
        return Bundle(bundle.code((), leaf=True) | app, config, obtain(args.owner, args.key))
    stacks = [args.stack or config["stack"], *args.stacks]
    chosen = config["options"]
    stacks += [f"{layer}={chosen[layer]}" for layer, _ in LAYERS if layer in chosen]
    app = bundle.app(args.app) if args.app else {}
    code = bundle.code(stacks)
    # An image for an update is built later, and perhaps in another folder.
    stacks = [os.path.abspath(each) if is_file(each) else each for each in stacks]
    return Bundle(code | app, config, obtain(args.owner, args.key), stacks)


def _node_settings(args: argparse.Namespace) -> dict[str, Any]:
    if args.key and args.open:
        raise Refused("give a key or make the network open, not both")
    if not args.key and not args.open:
        raise Refused("give --key FILE (from `roamcast keygen`), --open or --modem")
    if args.id is not None and args.id + len(args.ports) > 2**32:
        raise Refused(f"--id must be at most {2**32 - len(args.ports)} for so many boards")
    stack, options = known_as(args.stack or "adaptive"), assignments(args.option)
    resolve(stack, options)
    keys = read_keys(args.key).by_role().values() if args.key else ()
    return {
        "keys": [key.hex() for key in keys],
        "stack": stack,
        "options": options,
        "log": args.log or "brief",
        "log_kb": args.log_kb or _LOG_KB,
    }


def _forbid(args: argparse.Namespace, names: tuple[str, ...], reason: str) -> None:
    for name in names:
        if getattr(args, name) not in (None, []):
            raise Refused(f"{reason}, so it takes no --{name.replace('_', '-')}")


def _describe(board: Installed, channel: int, interval: int | None) -> str:
    if board.id is None:
        text = f"a modem is up on channel {channel}"
    else:
        role = "running app.py" if board.app else "as a relay"
        role += f" as a leaf that wakes every {interval} s" if interval else ""
        text = f"node {board.id} is up on channel {channel}, {role}"
    if board.main_saved_as:
        text += f"; its own main.py is now {board.main_saved_as}"
    return text
