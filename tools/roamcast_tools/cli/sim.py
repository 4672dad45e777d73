"""Simulate a scenario: real nodes on a modelled radio, the same for the same seed.

Writes result.json, truth.jsonl and each node's log, which `roamcast analyze` reads. The exit
status is 3 if the run misses its scenario's [expect].

Examples:
    roamcast sim walk --out runs/walk
    roamcast sim walk --out runs/flood --set stack.name=flood --set seed=2
"""

import argparse
import time

from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._verdict import verdict
from roamcast_tools.common.terminal import Progress, say
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate


def configure(parser: Parser) -> None:
    add = parser.add
    add("scenario")
    add("--set")
    add("--out", "the run's folder; without one, only a summary is printed")
    add("--log", "how much the nodes log; analysis needs full to count frames", default="full")
    add("--json", "print the whole result as JSON")


def run(args: argparse.Namespace) -> int:
    plan = build(load(args.scenario, args.set))
    if any(node.command for node in plan.nodes):
        say("only `roamcast emulate` runs a scenario's command")
    began = time.monotonic()

    def reached(t: int) -> str:
        return (
            f"simulated {t / 1000:g} of {plan.end / 1000:g} s in {time.monotonic() - began:.1f} s"
        )

    with Progress() as progress:
        result = simulate(plan, args.out, args.log, lambda t: progress.show(reached(t)))
    say(reached(plan.end))
    return verdict(plan, result, args.json)
