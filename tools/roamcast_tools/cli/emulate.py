"""Run a scenario in real time on real nodes, on an emulated network. It needs no root.

Writes result.json, truth.jsonl and each node's log, which `roamcast analyze` reads. A scenario's
`command` runs on every node but the leaves, with ROAMCAST_ID and ROAMCAST_STATE set.

The exit status is 3 if [expect] is missed, 4 if a command fails, and 5 if the machine is
overloaded.

Examples:
    roamcast emulate duel --out runs/duel --set stack.name=flood
    roamcast emulate mixed --out runs/live --gateway --stay
"""

import argparse

from roamcast.errors import Refused
from roamcast_tools.cli import OVERLOADED, PROGRAM_FAILED
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import whole
from roamcast_tools.cli._verdict import verdict
from roamcast_tools.common.terminal import say
from roamcast_tools.emulate import ProgramFailed
from roamcast_tools.emulate.launch import emulate
from roamcast_tools.emulate.options import MEDIA, Options
from roamcast_tools.scenario import build, load

_ANY_PORT = "127.0.0.1:0"


def configure(parser: Parser) -> None:
    add = parser.add
    add("scenario")
    add("--set")
    add("--out", "the run's folder", required=True)
    add("--medium", "auto is namespaces if allowed, else relay", choices=MEDIA, default="auto")
    add("--stay", "go on after the scenario's end, until Ctrl-C", action="store_true")
    add("--capture")
    add("--gateway", "serve the live page, and say where", action="store_true")
    add("--gateway-node ID", "its node (default: the first powered one)", type=whole(0))
    add("--listen HOST:PORT", "the page's address (default: a free local port)")
    add("--allow-overload", "only warn if the machine can't keep up", action="store_true")
    add("--json", "print the whole result as JSON")


def run(args: argparse.Namespace) -> int:
    if not args.gateway and (args.listen or args.gateway_node is not None):
        raise Refused("--listen and --gateway-node need --gateway")
    plan = build(load(args.scenario, args.set))
    options = Options(
        medium=args.medium,
        stay=args.stay,
        capture=args.capture,
        gateway=(args.listen or _ANY_PORT) if args.gateway else None,
        gateway_node=args.gateway_node,
    )
    try:
        result = emulate(plan, args.out, options)
    except ProgramFailed as failure:
        say(f"roamcast emulate: {failure}")
        return PROGRAM_FAILED
    status = verdict(plan, result, args.json)
    # An overloaded run says nothing about the expectations, met or missed.
    return OVERLOADED if result["overloaded"] and not args.allow_overload else status
