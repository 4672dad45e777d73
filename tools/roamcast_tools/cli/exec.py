"""Run a command, or your shell, on a node of a running emulation.

It is placed as the scenario's `command` is, and ends with the run at the latest.

Examples:
    roamcast exec 3 -- roamcast sub "kind = 'temp'"
    roamcast exec 7
"""

import argparse
import os
import signal
from pathlib import Path

from roamcast.errors import Refused
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import path, whole
from roamcast_tools.emulate import control, sandbox
from roamcast_tools.emulate.program import search_path
from roamcast_tools.emulate.supervisor import MARK


def configure(parser: Parser) -> None:
    add = parser.add
    parser.usage = "%(prog)s [-h] [--run DIR] NODE [-- COMMAND...]"
    add("--run DIR", "the run's folder, if several are going", type=path)
    add("node", "the node's id", type=whole(0), metavar="NODE")
    add("command", "what to run (default: $SHELL)", nargs=argparse.REMAINDER, metavar="COMMAND")


def run(args: argparse.Namespace) -> int:
    if args.command and args.command[0].startswith("-"):
        raise Refused(f"{args.command[0]} is no command: options go before the node")
    command = args.command or [os.environ.get("SHELL") or "/bin/sh"]
    place = control.ask(_find(args.run), "enter", node=args.node)
    for namespace in place["namespaces"]:
        sandbox.enter(namespace)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        environment = os.environ | place["environment"] | {"PATH": search_path()}
        os.execvpe(command[0], command, environment)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise Refused(f"node {args.node} can't run {command[0]!r}: {reason}") from None


def _find(out: Path | None) -> Path:
    if out is None and MARK in os.environ:  # On one node already.
        return Path(os.environ[MARK])
    runs = control.running()
    if out is not None:
        if out.resolve() not in runs:
            raise Refused(f"no emulation is running in {out}")
        return runs[out.resolve()]
    if not runs:
        raise Refused("no emulation is running: start one with `roamcast emulate`")
    # Of several, those that were written from here are most likely meant.
    near = [run for run in runs if run.is_relative_to(Path.cwd())] or list(runs)
    if len(near) > 1:
        names = ", ".join(sorted(map(str, near)))
        raise Refused(f"several emulations are running: give --run with one of {names}")
    return runs[near[0]]
