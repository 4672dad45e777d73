"""The commands, and the choice of one."""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from roamcast.errors import Refused
from roamcast_tools.cli._parser import Parser, suggestion


class Command(NamedTuple):
    summary: str
    extra: str | None = None
    """Without which it can't start."""


GROUPS = {
    "Start": {
        "init": Command("write a starter scenario, config and app"),
        "demo": Command("emulate a small moving network and compare two stacks", "lab"),
    },
    "Run a node": {
        "keygen": Command("write or change a network key, or a node's secret"),
        "node": Command("run a node"),
        "pub": Command("publish events"),
        "sub": Command("print the events that match a filter"),
        "ask": Command("make a request, and print the reply"),
        "send": Command("send a file to whoever receives its attributes"),
        "receive": Command("write the files that match a filter into a folder"),
        "match": Command("filter JSON lines, without a node"),
        "status": Command("show a node's neighbours, routes and counters"),
        "set": Command("change a setting of nodes over the mesh"),
        "update": Command("give nodes a new app, image or key over the mesh"),
    },
    "Set up hardware": {
        "provision": Command("prepare a Raspberry Pi, running or as a mounted card"),
        "flash": Command("put Roamcast on ESP32 boards", "boards"),
        "firmware": Command("build the files that a board runs", "boards"),
        "logs": Command("fetch the logs of ESP32 boards", "boards"),
        "selftest": Command("measure one or two ESP32 boards, and give a verdict", "boards"),
        "doctor": Command("say what keeps this machine off the air"),
        "sniff": Command("decode live frames or a capture"),
    },
    "Use the data": {
        "gateway": Command("store events, and serve a live page, an API and MQTT", "gateway"),
        "export": Command("write a gateway's events as CSV, JSON Lines or Parquet"),
    },
    "Experiment": {
        "plan": Command("show who is cut off on a site, and where relays help", "lab"),
        "sim": Command("simulate a scenario"),
        "emulate": Command("run a scenario on real nodes and emulated radios", "emulator"),
        "exec": Command("run a command on a node of a running emulation", "emulator"),
        "sweep": Command("simulate a scenario over a grid of settings", "lab"),
        "trial": Command("run a field trial: start, watch, stop and collect"),
        "trace": Command("inspect a movement or link trace"),
        "reproduce": Command("measure a paper's claims afresh"),
    },
    "Analyse": {
        "analyze": Command("turn logs into metrics and a report", "lab"),
        "explain": Command("print one event's journey", "lab"),
        "replay": Command("turn a run into a scenario", "lab"),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}

_HELP = """\
usage: roamcast COMMAND [OPTION...]

Broker-less, content-based publish-subscribe for radios that move.

{groups}

A name in brackets is the extra that a command needs. `roamcast COMMAND --help`
explains a command, and `roamcast --version` prints the version.

Examples:
    roamcast init orchard
    roamcast sim walk --out runs/walk"""


def choose(words: list[str]) -> str | None:
    """The command that `words` run or ask about; None if they have been answered here."""
    if words[:1] == ["help"]:
        words = words[1:]
    first = words[0] if words else "--help"
    if first in COMMANDS:
        return first
    if first in ("-h", "--help"):
        print(_HELP.format(groups="\n\n".join(map(_listing, GROUPS))))
    elif first == "--version":
        from importlib.metadata import version

        print("roamcast", version("roamcast"))
    elif first.startswith("-"):
        hint = suggestion(first, ["--help", "--version"]) or "; see roamcast --help"
        raise Refused(f"give a command first, not {first}{hint}")
    else:
        hint = suggestion(first, [*COMMANDS, "--help", "--version"]) or "; see roamcast --help"
        raise Refused(f"{first!r} is not a command{hint}")
    return None


def load(name: str) -> tuple[ModuleType, Parser]:
    module = import_module(f"{__package__}.{name}")
    parser = Parser(prog=f"roamcast {name}", description=module.__doc__)
    module.configure(parser)
    return module, parser


def manual(name: str) -> str:
    """As much of a command's help as can be had without importing it."""
    import ast
    from importlib.resources import files

    source = files("roamcast_tools.cli").joinpath(f"{name}.py").read_bytes()
    return ast.get_docstring(ast.parse(source)) or ""


def _listing(group: str) -> str:
    lines = [
        f"  {name:11}{command.summary}" + (f" [{command.extra}]" if command.extra else "")
        for name, command in GROUPS[group].items()
    ]
    return "\n".join([f"{group}:", *lines])
