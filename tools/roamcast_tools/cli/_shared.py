"""Arguments that several commands take. `Parser.add` looks here, so that they are alike in all."""

from typing import Any

from roamcast_tools.cli._values import names, path, place, whole


def _argument(metavar: str, help: str, **settings: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, **settings}


def repeated(metavar: str, help: str) -> dict[str, Any]:
    return _argument(metavar, f"{help}; may be repeated", action="append", default=[])


SHARED = {
    "--json": {"action": "store_true", "help": "print the result as JSON"},
    "--out": _argument("DIR", "the folder to write to", type=path),
    "--count": _argument("N", "exit after so many", type=whole(0, 10**12)),
    # A node
    "--state": _argument(
        "DIR",
        "the node's state folder (default: $ROAMCAST_STATE, else ~/.local/state/roamcast)",
        type=place,
    ),
    "--config": _argument("FILE", "a node's settings, in TOML; options win over it", type=path),
    "--link": repeated("LINK", "a link, as `roamcast node --help` lists them"),
    "--key": _argument("FILE", "the network's key, from `roamcast keygen`", type=path),
    "--owner": _argument(
        "FILE", "the owner's file, for updates (default: NAME.owner beside NAME.key)", type=path
    ),
    "--secret": _argument("FILE", "the node's own, which lets it take updates", type=path),
    "--on-update": _argument("COMMAND", "run this with each app that the owner sends"),
    "--open": {"action": "store_true", "default": None, "help": "use no key: let anybody in"},
    "--id": _argument("N", "the node's id", type=whole(0, 2**32 - 1)),
    "--stack": _argument("NAME", "the stack, or a FILE.py with your router (default: adaptive)"),
    "--option": repeated("NAME=VALUE", "an option of the stack"),
    "--log": {"choices": ("full", "brief", "off"), "help": "how much a node logs"},
    "--roster": _argument(
        "FILE", "the nodes' names (default: roster.toml in the state folder)", type=path
    ),
    # Boards
    "ports": _argument("PORT", "a board's serial port", nargs="+"),
    "--stacks": _argument(
        "NAME,...",
        "further stacks to install, FILE.py routers, or protocols as LAYER=NAME",
        type=names,
        action="extend",
        default=[],
    ),
    # Experiments
    "scenario": _argument("SCENARIO", "a TOML file, or a shipped scenario's name, such as walk"),
    "--set": repeated("KEY=VALUE", "override a key of the scenario"),
    "--zone": _argument("ZONE", "of times that name none: UTC+2, UTC-5 or Europe/Rome"),
    "--align": {"action": "store_true", "help": "line up GPS logs of different times"},
    "--label": repeated("NAME=TEXT", "what figures call a stack, a setting or a metric"),
    "--capture": _argument("FILE", "write every frame to this new pcap file", type=path),
    "--master": _argument(
        "URL", "a Spark master, or sc://HOST for Spark Connect (default: the site's, else local[*])"
    ),
    "run": _argument("RUN", "a report, or a folder of logs", type=place),
    "--trial": _argument(
        "NAME",
        "the trial's name or id, or 'none' for all that the logs hold "
        "(default: that of trial.json, else the latest)",
    ),
}
