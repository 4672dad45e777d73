"""Puts the gateway's live page on a run, with the nodes' names and positions."""

import json
import math
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from roamcast.errors import Refused
from roamcast_host.text import is_plain
from roamcast_tools.common import extras
from roamcast_tools.emulate.options import Options
from roamcast_tools.scenario.plan import NodeSpec, Plan
from roamcast_tools.scenario.values import Selector
from roamcast_tools.traces.track import Point

POSITION, ROSTER, GATEWAY_FILES = "position.txt", "roster.toml", "gateway."
_ORIGIN = (45.0, -30.0)  # Mid-Atlantic, so that nobody takes it for a real place.
_METRES_PER_DEGREE = 111_195
_STOPPING_SECONDS = 10


def check(plan: Plan, options: Options) -> None:
    if options.gateway is None:
        return
    if find_spec("fastapi") is None:
        raise extras.missing("fastapi", "gateway")
    nodes, host = {node.id: node for node in plan.nodes}, _host(plan, options)
    Selector(nodes).select((host,))
    if nodes[host].sleep:
        raise Refused(f"node {host} is a leaf, and a gateway needs a powered node")


@contextmanager
def gateway(plan: Plan, out: Path, options: Options) -> Iterator[None]:
    if options.gateway is None:
        yield
        return
    state = out / "nodes" / str(_host(plan, options))
    command = [sys.executable, "-P", "-m", "roamcast_tools.cli._late_gateway"]
    command += [f"--state={state}", f"--listen={options.gateway}"]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    try:
        yield
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):  # Then the supervisor kills it.
            process.wait(_STOPPING_SECONDS)


def flags(state: Path, options: Options) -> list[str]:
    """For a node's daemon."""
    return [f"--position=file:{state / POSITION}"] if options.gateway else []


def write_position(state: Path, place: Point) -> None:
    latitude, longitude = _degrees(place)
    draft = state / f"{POSITION}.new"
    draft.write_text(f"{latitude:.7f} {longitude:.7f}\n")
    draft.replace(state / POSITION)


def write_roster(plan: Plan, out: Path, options: Options) -> None:
    """Where the gateway and `roamcast trial` look for one."""
    lines, places = ["[nodes]"], plan.topology.positions(0)
    for node in plan.nodes:
        fields = (
            f"{key} = {json.dumps(value, ensure_ascii=False)}"
            for key, value in _entry(node, out, places.get(node.id)).items()
            if is_plain(str(value))  # as a roster requires
        )
        lines.append(f"{node.id} = {{ {', '.join(fields)} }}")
    path = out / "nodes" / str(_host(plan, options)) / ROSTER
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _entry(node: NodeSpec, out: Path, place: Point | None) -> dict[str, object]:
    entry: dict[str, object] = {"name": f"{node.group or 'node'} {node.id}"}
    if not node.sleep:
        return entry | {"state": str(out / "nodes" / str(node.id))}
    if place:  # A leaf doesn't report its own.
        latitude, longitude = _degrees(place)
        if abs(latitude) <= 90 and abs(longitude) <= 180:
            entry |= {"lat": latitude, "lon": longitude}
    return entry | {"leaf": True}


def _degrees(place: Point) -> tuple[float, float]:
    east = place[0] / (_METRES_PER_DEGREE * math.cos(math.radians(_ORIGIN[0])))
    return _ORIGIN[0] + place[1] / _METRES_PER_DEGREE, _ORIGIN[1] + east


def _host(plan: Plan, options: Options) -> int:
    if options.gateway_node is not None:
        return options.gateway_node
    return next((node.id for node in plan.nodes if not node.sleep), plan.nodes[0].id)
