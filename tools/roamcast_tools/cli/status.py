"""Show a node's neighbours, routes and counters. Fails while no node answers.

Examples:
    roamcast status
    roamcast status --json | jq '.neighbours[].id'
"""

import argparse
import json
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from roamcast.drops import explain_full
from roamcast_host.client import Client
from roamcast_tools.cli._parser import Parser
from roamcast_tools.common.terminal import headed, table


def configure(parser: Parser) -> None:
    add = parser.add
    add("--state")
    add("--json")


def run(args: argparse.Namespace) -> int:
    with Client(args.state) as client:
        status = client.status()
    if args.json:
        print(json.dumps(status))
        return 0
    full = status.pop("full", [])  # a node of release 0.1.0 doesn't say
    print("\n".join(_describe(status)))
    for name in full:  # last, where a long listing doesn't scroll it away
        print("\n" + textwrap.fill("Warning: " + explain_full(name, "this node"), 80))
    return 0


def _describe(status: dict[str, Any]) -> Iterator[str]:
    """Laid out by shape rather than by name, since each stack reports its own things."""
    sections = {name: value for name, value in status.items() if isinstance(value, dict | list)}
    yield from table([[name, value] for name, value in status.items() if name not in sections])
    for name, section in sections.items():
        yield f"\n{name}" if section else f"\n{name}: none"
        yield from ("  " + line for line in table(_rows(section)))


def _rows(section: dict[str, Any] | list[Any]) -> Sequence[Sequence[object]]:
    if isinstance(section, dict):
        return sorted(section.items())
    if section and isinstance(section[0], dict):
        return headed(section)
    return [[item] for item in section]
