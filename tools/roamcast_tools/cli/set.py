"""Change a setting of nodes over the mesh, and wait until each has acknowledged.

A leaf answers at its next wake. An order stays pending for a day, also after this command has
ended, unless every node that it names has answered. The exit status is 2 if a node refuses, and 1
if one is silent. With `all`, it waits for the roster's nodes and until others stop answering, and
skips those that lack the setting.

Examples:
    roamcast set 7 interval=600
    roamcast set north,south interval=600 --wait 0
    roamcast set all log=brief
    roamcast set valves 'label=upper field'
"""

import argparse
import json
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast.services.notices import LONGEST
from roamcast_host import roster
from roamcast_host.client import Client
from roamcast_host.jsonform import from_json
from roamcast_host.protocol import state_folder
from roamcast_tools.cli import BAD_INPUT, FAILED
from roamcast_tools.cli._input import assignments
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import number
from roamcast_tools.common.terminal import printable, say
from roamcast_tools.field.orders import Order


def configure(parser: Parser) -> None:
    add = parser.add
    add("nodes", "all, ids, or names and groups in the roster", metavar="NODE[,NODE...]")
    add("settings", "a value is read as JSON, else as text", nargs="+", metavar="NAME=VALUE")
    add(
        "--wait SECONDS",
        "for how long to wait for answers",
        type=number(0, LONGEST // 1000),
        default=900,
    )
    add("--cancel", "withdraw the pending order that says just this", action="store_true")
    add("--roster")
    add("--state")
    add("--json", "print each node's outcome as JSON")


def run(args: argparse.Namespace) -> int:
    names = roster.find(args.roster, Path(state_folder(args.state)))
    chosen = roster.select([args.nodes], names)
    nodes = chosen or list(names)
    order = Order(chosen, from_json(assignments(args.settings)), names)
    outcomes = []
    with Client(args.state) as client:
        if args.cancel:
            order.withdraw(client)
            return 0
        answers = order.give(client, args.wait)
        if args.wait:
            asleep = any(names[node].leaf for node in nodes if node in names)
            say("sent; a leaf answers at its next wake" if asleep else "sent; waiting for answers")
        for outcome in answers:
            outcomes.append(outcome)
            _tell(roster.label(outcome["node"], names), outcome, args.json)
    if chosen is None:
        say("the order stays pending for a day, for any node that has yet to hear it")
    if args.json:
        nodes += sorted(outcome["node"] for outcome in outcomes)
        print(json.dumps(sorted(outcomes, key=lambda outcome: nodes.index(outcome["node"]))))
    states = {outcome["state"] for outcome in outcomes}
    if states == {"skipped"}:
        raise Refused(f"no node that answered takes this: one has {outcomes[0]['reason']}")
    return BAD_INPUT if "refused" in states else FAILED if "pending" in states and args.wait else 0


def _tell(name: str, outcome: dict[str, Any], quiet: bool) -> None:
    if outcome["state"] == "refused":
        say(f"roamcast set: node {name} refused: {outcome['reason']}")
    elif not quiet and outcome["state"] == "pending":
        print(f"node {name}: no answer yet; the order stays pending for a day")
    elif not quiet and outcome["state"] == "skipped":
        print(f"node {name}: skipped, as it has {printable(outcome['reason'])}", flush=True)
    elif not quiet:
        print(f"node {name}: acknowledged after {outcome['after_s']:g} s", flush=True)
