"""Simulate a paper's experiment, and set each of its claims beside the measured figure.

It takes a few minutes. A claim that doesn't hold is a finding, and the exit status is still 0.

Examples:
    roamcast reproduce semiprobabilistic
    roamcast reproduce epidemic --seed 2 --json
"""

import argparse
import json
from dataclasses import asdict

from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import whole
from roamcast_tools.common.terminal import Progress, table
from roamcast_tools.study.reproduce import EXPERIMENTS, Claim, reproduce

_FORMATS = {
    "share": "{:.1%}",
    "ratio": "{:.1f}x",
    "frames": "{:,.1f}",
    "weight": "{:,.0f}",
    "count": "{:g}",
}


def configure(parser: Parser) -> None:
    add = parser.add
    add("name", f"the experiment: {', '.join(EXPERIMENTS)}", choices=EXPERIMENTS, metavar="NAME")
    add("--seed N", "of the network and the events", type=whole(), default=1)
    add("--json", "print the claims as JSON")
    add(
        "--all",
        "with --json, also the figures that have no bounds; their `holds` is null",
        action="store_true",
    )


def run(args: argparse.Namespace) -> int:
    with Progress() as progress:

        def count(done: int, total: int) -> None:
            progress.show(f"{done} of {total} simulations done", at_once=done in (0, total))

        claims = reproduce(args.name, args.seed, count)
    if args.json:
        wanted = [claim for claim in claims if args.all or claim.bounded]
        print(json.dumps([asdict(claim) | {"holds": claim.holds} for claim in wanted]))
    else:
        print(
            *table([("claim", "paper", "measured", "accepted", "holds"), *map(_row, claims)]),
            sep="\n",
        )
    return 0


def _row(claim: Claim) -> tuple[str, ...]:
    show = _FORMATS[claim.unit].format
    bounds = {"from": claim.low, "to": claim.high}
    accepted = " ".join(f"{word} {show(at)}" for word, at in bounds.items() if at is not None)
    verdict = "" if not claim.bounded else "yes" if claim.holds else "no"
    paper = "" if claim.paper is None else show(claim.paper)
    return claim.claim, paper, show(claim.measured), accepted, verdict
