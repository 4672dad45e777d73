"""Simulate a paper's experiment, and set each of its claims beside the measured figure.

It takes a few minutes. A claim that doesn't hold is a finding, and the exit status is still 0.

Examples:
    roamcast reproduce semiprobabilistic
    roamcast reproduce epidemic --seed 2 --json
"""

import argparse
from dataclasses import asdict

from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import whole
from roamcast_tools.common.terminal import Progress, show, table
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
    wanted = [asdict(each) | {"holds": each.holds} for each in claims if args.all or each.bounded]
    headings = ("claim", "paper", "measured", "accepted", "holds")
    show(args.json, wanted, table([headings, *map(_row, claims)]))
    return 0


def _row(claim: Claim) -> tuple[str, ...]:
    figure = _FORMATS[claim.unit].format
    bounds = {"from": claim.low, "to": claim.high}
    accepted = " ".join(f"{word} {figure(at)}" for word, at in bounds.items() if at is not None)
    verdict = "" if not claim.bounded else "yes" if claim.holds else "no"
    paper = "" if claim.paper is None else figure(claim.paper)
    return claim.claim, paper, figure(claim.measured), accepted, verdict
