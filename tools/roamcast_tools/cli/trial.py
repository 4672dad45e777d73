"""Run a field trial from one node: spread a plan, watch it, and gather the logs.

`start`, `stop` and `collect` end with exit status 1 if a node is missing, and `collect` also if
a log has a hole.

Examples:
    roamcast trial start orchard --stack adaptive --stack flood
    roamcast trial status
    roamcast trial collect --out orchard
    roamcast analyze orchard --out report
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast_gateway import database
from roamcast_host import roster
from roamcast_host.client import Client
from roamcast_host.protocol import SOCKET, callers_state, own_state, state_folder
from roamcast_tools.cli import FAILED
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._shared import repeated
from roamcast_tools.cli._values import number, path, whole
from roamcast_tools.common.sudo.caller import Caller, Needs, handed_over, port_groups, step_down
from roamcast_tools.common.terminal import headed, say, table
from roamcast_tools.field.trial import collect, record, sources, stacks, tracks
from roamcast_tools.field.trial.control import Coordinator
from roamcast_tools.field.trial.plan import OPTIONS, Plan

_ACTIONS = {
    "start": """Check the nodes, spread a plan, and show who has confirmed.

Examples:
    roamcast trial start orchard --stack adaptive --stack flood --repeat 3
    roamcast trial start hops --stack near.py,hops=2 --stack near.py,hops=4
""",
    "status": """Show the trial's progress, and take a roll call.

Examples:
    roamcast trial status --wait 30
""",
    "mark": """Write a note into every node's log.

Examples:
    roamcast trial mark "rain began"
""",
    "stop": """End the trial early, and show who has confirmed.

Examples:
    roamcast trial stop
""",
    "collect": """Gather logs into a folder for `roamcast analyze`.

Run it again to add more. For a card that only root can read, it asks sudo.

Examples:
    roamcast trial collect --out orchard
    roamcast trial collect --out orchard --card /media/pi --gpx rover=walk.gpx
""",
}


def configure(parser: Parser) -> None:
    each = parser.add_actions(_ACTIONS)
    _configure_start(each["start"])
    _configure_collect(each["collect"])
    each["mark"].add("text", "the note", metavar="TEXT")
    for name in ("start", "status", "stop"):
        each[name].add(
            "--wait SECONDS",
            "for how long to ask silent nodes again",
            type=number(0, 3600),
            default=10,
        )
    for action in each.values():
        action.add("--roster")
        action.add("--state")
        action.add("--json")


def _configure_start(parser: Parser) -> None:
    add = parser.add
    add("name", "the trial's name", metavar="NAME")
    meaning = "a stack or FILE.py to compare, with any ,OPTION=VALUE after it; may be repeated"
    add("--stack", meaning, action="append", required=True)
    for name, each in OPTIONS.items():
        option = f"--{name.replace('_', '-')} {each.metadata['metavar']}"
        kind = number() if each.type is float else whole()
        add(option, each.metadata["meaning"], type=kind, default=each.default)
    add("--subscriber", **repeated("NODE", "an id, or a name in the roster"))
    add("--force", "start even if nodes aren't ready", action="store_true")


def _configure_collect(parser: Parser) -> None:
    add = parser.add
    add("--out", "the trial's folder", required=True)
    add("--trial", "the trial's name or id (default: the one in --out, else the latest)")
    add("--ssh", **repeated("USER@HOST", "a Linux node beside those of the roster"))
    add("--card", type=path, **repeated("DIR", "a mounted card, or a state folder"))
    add("--serial", **repeated("PORT", "a board, which restarts afterwards"))
    add("--gpx", **repeated("NODE=FILE", "a GPX, KML or TCX track; may end in ,zone=UTC+2"))
    add("--ssh-config FILE", "instead of ~/.ssh/config", type=path)
    add("--no-ssh", "skip the roster's SSH addresses", action="store_true")


def run(args: argparse.Namespace) -> int:
    state = Path(state_folder(args.state))
    if args.action == "collect" and not args.state:
        state = _coordinators_state(args, state)
    if args.whole_program and Caller.find():
        step_down(_needs(args, state))
    nodes = roster.find(args.roster, state)
    with handed_over(record.RecordStore(state).folders):  # or its user's node would need root
        outcome = (_collect if args.action == "collect" else _steer)(args, state, nodes)
    print(json.dumps(outcome) if args.json else "\n".join(_describe(outcome)))
    return 0 if args.action in ("status", "mark") or outcome["ok"] else FAILED


def _coordinators_state(args: argparse.Namespace, usual: Path) -> Path:
    """Under sudo, the trial may have been started through root's own node, or the caller's."""
    theirs, own = callers_state(), Path(own_state())
    if not theirs or os.environ.get("ROAMCAST_STATE"):  # as on a Pi, where all users share a node
        return usual
    if not own.exists():
        return Path(theirs)
    trial = collect.choose(record.RecordStore(own), args.out, args.trial)
    return Path(theirs) if record.RecordStore(Path(theirs)).get(trial["id"]) else own


def _needs(args: argparse.Namespace, state: Path) -> Needs:
    """A member of a Pi's group needn't be able to write the state folder."""
    reads = [state / SOCKET, *record.RecordStore(state).folders, args.roster]
    if args.action != "collect":
        return Needs(reads)
    reads += [state / "log", state / database.FILE, args.ssh_config]
    groups = port_groups(args.serial)
    return Needs(reads, collect.written(args.out), groups=groups, card=bool(args.card))


def _steer(args: argparse.Namespace, state: Path, nodes: roster.Roster) -> dict[str, Any]:
    with Client(state) as client:
        coordinator = Coordinator(client, nodes, getattr(args, "wait", 0), _say)
        if args.action == "start":
            subscribers = tuple({roster.identify(word, nodes): 0 for word in args.subscriber})
            numbers = {name: getattr(args, name) for name in OPTIONS}
            plan = Plan(
                name=args.name, stacks=stacks.read(args.stack), subscribers=subscribers, **numbers
            )
            return coordinator.start(plan, args.force)
        if args.action == "mark":
            return coordinator.mark(args.text)
        return coordinator.stop() if args.action == "stop" else coordinator.status()


def _collect(args: argparse.Namespace, state: Path, nodes: roster.Roster) -> dict[str, Any]:
    store = record.RecordStore(state)
    trial = collect.choose(store, args.out, args.trial)
    attached = tracks.read(args.gpx, nodes)
    places = _sources(args, state, nodes)
    with handed_over(collect.written(args.out)):
        collection = collect.Collection(args.out, trial, _say)
        _say(f"collecting {trial['name']!r} (id {trial['id']})")
        if not args.trial and any(other > trial["id"] for other in store.ids()):
            _say(f"that is the trial which {args.out} holds; for the latest, give another --out")
        collection.fetch(places)
        for port in args.serial:
            collection.fetch_board(port)
        collection.fetch_gateway(state)
        for node, track in attached.items():
            collection.attach(node, track)
        return collection.finish(nodes)


def _sources(args: argparse.Namespace, state: Path, nodes: roster.Roster) -> list[sources.Source]:
    if args.ssh_config and not args.ssh_config.is_file():
        raise Refused(f"{args.ssh_config}: no such file")
    hosts = [(roster.check_ssh(host), None) for host in args.ssh]
    listed = [(entry.ssh, entry.state) for entry in nodes.values() if entry.ssh and not args.no_ssh]
    return [
        *([sources.Folder(state / "log")] if (state / "log").is_dir() else []),
        *(folder for card in args.card for folder in sources.folders_on(card)),
        *(sources.Ssh(host, folder, args.ssh_config) for host, folder in [*hosts, *listed]),
    ]


def _describe(outcome: dict[str, Any]) -> list[str]:
    if "text" in outcome:
        return [f"marked at {_clock(outcome['elapsed'])}"]
    lines = [_progress(outcome["trial"]), ""] if "trial" in outcome else []
    nodes = outcome["nodes"]
    keys = dict.fromkeys(key for node in nodes for key in node)
    known = [key for key in keys if any(node.get(key) is not None for node in nodes)]
    lines += (
        table(headed([{key: node.get(key) for key in known} for node in nodes])) if nodes else []
    )
    if missing := outcome.get("missing"):
        names = [node["name"] or str(node["id"]) for node in nodes if node["id"] in missing]
        lines += ["", *table([["missing:", ", ".join(names)]])]
    return lines


def _progress(trial: dict[str, Any]) -> str:
    if not trial:
        return "no trial is running"
    phase, phases = trial["phase"], trial["phases"]
    place = f"phase {phase} of {len(phases)} ({phases[phase - 1]}, {trial['part']})"
    times = f"{_clock(trial['elapsed_ms'])} of {_clock(trial['total_ms'])}"
    return table([[trial["name"], place if phase else "before the first phase", times]])[0]


def _clock(ms: int) -> str:
    minutes, seconds = divmod(ms // 1000, 60)
    return f"{minutes}:{seconds:02}"


def _say(message: str) -> None:
    say(f"roamcast trial: {message}")
