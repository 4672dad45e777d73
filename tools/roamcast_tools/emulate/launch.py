"""Checks that a plan can be emulated here, picks a medium, and runs it under a supervisor."""

import os
import resource
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from roamcast.errors import Refused
from roamcast_tools.common.terminal import say
from roamcast_tools.emulate import live_page
from roamcast_tools.emulate.options import MEDIA, Options
from roamcast_tools.emulate.program import require_programs
from roamcast_tools.emulate.relay import Relay
from roamcast_tools.emulate.run import EmulationRun
from roamcast_tools.emulate.sandbox import Unavailable, sandboxed
from roamcast_tools.emulate.supervisor import Supervision, supervised
from roamcast_tools.observe import prepare, reserved
from roamcast_tools.scenario.plan import Plan

_MAX_NODES = 1000  # A Linux bridge has 1,023 ports.
_BYTES_PER_NODE = 30 << 20
_FILES = 10_240  # The most that macOS allows, whatever its hard limit says.


def emulate(
    plan: Plan, out: Path, options: Options | None = None, stops: Sequence[int] = ()
) -> dict[str, Any]:
    """Writes the run's folder, and gives what its result.json holds.

    Ctrl-C ends the run in good order, and so does any of `stops` becoming readable. Unless the run
    is to stay, KeyboardInterrupt is raised afterwards.
    """
    options = options or Options()
    _check(plan, options)
    bridged = _can_bridge(plan, options.medium)
    if any(node.clock_offset or node.clock_drift for node in plan.nodes):
        say("Emulated nodes share this machine's clock: offsets and drifts apply to `sim` alone.")
    with reserved(out):
        if options.capture:  # Once `out` exists, since it may lie there, and before that is wiped.
            _check_capture(options.capture)
        prepare(out)
        result = supervised(
            lambda supervision: _work(plan, out.resolve(), options, bridged, supervision), stops
        )
    if result["overloaded"] and options.progress:
        reasons = "; ".join(result["load"]["reasons"])
        say(f"Warning: this machine didn't keep up, so don't trust the figures: {reasons}.")
    if result["cut_short"] and not options.stay:
        raise KeyboardInterrupt
    return result


def _work(
    plan: Plan, out: Path, options: Options, bridged: bool, supervision: Supervision
) -> dict[str, Any]:
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _FILES if most == resource.RLIM_INFINITY else min(_FILES, most)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))
    # Out here, the gateway has the host's loopback, where a browser can reach it.
    with live_page.gateway(plan, out, options):
        if not bridged:
            return EmulationRun(plan, out, options, Relay(plan), supervision).run()
        from roamcast_tools.emulate.bridged import Bridged

        return sandboxed(
            lambda: EmulationRun(plan, out, options, Bridged.capturing(plan), supervision).run()
        )


def _check(plan: Plan, options: Options) -> None:
    leaves = sum(bool(node.sleep) for node in plan.nodes)  # They have no process of their own.
    most = min(_MAX_NODES, psutil.virtual_memory().total // _BYTES_PER_NODE + leaves)
    if len(plan.nodes) > most:
        raise Refused(
            f"{plan.name} has {len(plan.nodes):,} nodes, and this machine can emulate {most:,} "
            "at most: use `roamcast sim`"
        )
    if any(link.routed for link in plan.links):
        raise Refused(f"{plan.name} has routed wires, which only `roamcast sim` has")
    if options.medium not in MEDIA:
        raise Refused(f"the medium must be one of {', '.join(MEDIA)}, not {options.medium!r}")
    require_programs(plan)
    live_page.check(plan, options)


def _check_capture(file: Path) -> None:
    if os.path.lexists(file):
        raise Refused(f"{file} exists already: remove it, or capture to another file")
    if not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise Refused(f"can't capture to {file}: {file.parent} is no folder that you can write to")


def _can_bridge(plan: Plan, medium: str) -> bool:
    if medium == "relay":
        return False
    try:
        if not all(link.broadcast for link in plan.links):
            raise Unavailable(f"{plan.name} has point-to-point links, and namespaces only radios")
        if sys.platform != "linux":
            raise Unavailable("only Linux has network namespaces")
        from roamcast_tools.emulate.bridged import probe  # pyroute2 is slow to import.

        probe()
    except Unavailable as reason:
        if medium == "namespaces":
            raise Unavailable(f"{reason}; --medium relay does without") from None
        say(f"Using the relay, since {reason}.")
        return False
    return True
