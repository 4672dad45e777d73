"""Say what keeps this machine off the air, and how to fix it. It changes no setting.

It checks the links named, else those of the running node, else every Wi-Fi interface for ad hoc
use. It asks sudo for the capabilities that a node would take, and does without them if refused.
With them and the key, it also names the neighbours that have another key. The exit status is 1
if it finds a problem.

Examples:
    roamcast doctor
    roamcast doctor --link ibss:wlan0,channel=6 --key network.key
"""

import argparse
import json
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast_host import config
from roamcast_host.client import Client
from roamcast_host.keys import read_keys
from roamcast_tools.cli import FAILED
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._sudo import borrow_for
from roamcast_tools.cli._values import number
from roamcast_tools.common.terminal import say
from roamcast_tools.field.doctor import Finding, Setup, examine

_LONGEST_SECONDS = 3600


def configure(parser: Parser) -> None:
    add = parser.add
    add("--config")
    add("--link")
    add("--key")
    add(
        "--duration SECONDS",
        "listen to each link for this long",
        type=number(0, _LONGEST_SECONDS),
        default=5,
    )
    add("--state")
    add("--json", "print the findings as JSON")


def run(args: argparse.Namespace) -> int:
    links, key, state = args.link, args.key, args.state
    if args.config:
        stored = config.load(args.config, {}, {})
        links, key, state = links or stored.link, key or stored.key, state or stored.state
    keys = read_keys(key) if key else None
    status, doubts = _status(state)
    setup = Setup(links, status, keys, args.duration)
    if args.whole_program and (keys or not status):  # else the node's own counters tell as much
        specs = setup.specs()
        try:
            borrow_for(spec.text for spec in specs)
        except Refused as error:
            doubts.append(f"checking only what this user may: {error}")
    for doubt in doubts:
        say(doubt)
    rows = []
    for subject, findings in examine(setup):
        rows += [{"subject": subject} | finding._asdict() for finding in findings]
        if not args.json:
            print(subject, *map(_lines, findings), sep="\n", flush=True)
    if args.json:
        print(json.dumps(rows))
    return FAILED if any(row["level"] == "problem" for row in rows) else 0


def _status(state: str | Path | None) -> tuple[dict[str, Any] | None, list[str]]:
    try:
        with Client(state) as client:
            return client.status(), []
    except OSError as error:
        return None, [f"checking the machine alone: {error}"]


def _lines(finding: Finding) -> str:
    fix = f"\n{'':11}fix: {finding.fix}" if finding.fix else ""
    return f"  {finding.level:9}{finding.text}{fix}"
