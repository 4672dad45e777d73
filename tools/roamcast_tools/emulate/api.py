"""An emulated network under a program's control.

For example:
    with Emulation(nodes=15) as network:
        alarms = network.client(0).subscribe("kind = 'alarm'")
        network.cut([0, 1, 2])
        network.client(14).publish({"kind": "alarm"}, keep=60)
        network.heal()
        assert alarms.get(timeout=60)
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from roamcast.errors import Refused
from roamcast_host.client import Client
from roamcast_host.protocol import Message, NoNode
from roamcast_tools.common.answer import read_result
from roamcast_tools.emulate import control
from roamcast_tools.emulate.options import Options
from roamcast_tools.traces.track import Point

Nodes = int | str | Iterable[int]
"""An id, some ids, the name of a group, or "all"."""

_PATIENCE_SECONDS = 60.0
_POLL_SECONDS = 0.1


class Missed(AssertionError):
    """The run didn't meet its scenario's `[expect]`."""


class Emulation:
    """Runs from `start` to `close`, or for a `with` block, whatever the scenario's duration.

    Each change is in force when its call returns. A node or a command that fails ends the run,
    and the next call raises NodeFailed or ProgramFailed.
    """

    def __init__(
        self,
        scenario: str | os.PathLike[str] = "grid",
        out: str | os.PathLike[str] | None = None,
        *,
        nodes: int | None = None,
        set: Iterable[str] = (),
        medium: str = "auto",
        capture: str | os.PathLike[str] | None = None,
        gateway: str | None = None,
    ) -> None:
        """`set` holds KEY=VALUE overrides. Without `out`, the run's folder is a temporary one."""
        self.nodes: list[int] = []
        self.medium = medium
        """Once started, "namespaces" or "relay"."""
        self.result: dict[str, Any] | None = None
        """Once closed, what result.json holds."""
        self._scenario = os.fspath(scenario)
        self._out = out
        self._overrides = [set] if isinstance(set, str) else list(set)
        if nodes is not None:
            self._overrides.append(f"topology.nodes={nodes}")
        pcap = None if capture is None else Path(capture)
        self._options = Options(
            medium=medium, stay=True, capture=pcap, gateway=gateway, progress=False
        )
        self._process: subprocess.Popen[bytes] | None = None
        self._leaves: list[int] = []
        self._clients: dict[int, Client] = {}
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with suppress(*([Missed] if kind else [])):  # A run that was broken off proves nothing.
            self.close()

    def start(self, timeout: float = _PATIENCE_SECONDS) -> Self:
        """Returns once the nodes are up, and then as `wait_until_ready` does."""
        if self._process is not None:
            raise Refused("the emulation is running already")
        out = self._out or self._resources.enter_context(tempfile.TemporaryDirectory())
        self.out = Path(out).resolve()
        try:
            self._launch()
            described = self._ask("describe")
            self.medium = described["medium"]
            self.nodes = [node for node, _ in described["boots"]]
            self._leaves = [node for node, _ in described["leaves"]]
            self.wait_until_ready(timeout)
        except BaseException:
            with suppress(Missed):
                self.close()
            raise
        return self

    def close(self) -> None:
        """Ends the run. Raises what made it fail, or Missed."""
        process, self._process = self._process, None
        self._clients.clear()
        with self._resources:
            if process is not None:
                self.result, missed = read_result(process.communicate(b"\n")[0])
                if missed:
                    raise Missed("; ".join(missed))

    def state(self, node: int) -> Path:
        """The node's state folder, with its logs and its command's output."""
        if not self.nodes:
            raise Refused("the emulation has not been started")
        if node not in self.nodes:
            raise Refused(f"there is no node {node!r} among the {len(self.nodes)} of this run")
        return self.out / "nodes" / str(node)

    def client(self, node: int) -> Client:
        """The same one each time. It follows the node through restarts."""
        if node in self._leaves:
            raise Refused(
                f"node {node} is a leaf, which takes no client: give it readings and a filter in "
                "the scenario's [workload], and use a powered node's client"
            )
        if node not in self._clients:
            client = Client(self.state(node), _PATIENCE_SECONDS)
            self._clients[node] = self._resources.enter_context(client)
        return self._clients[node]

    def positions(self) -> dict[int, Point]:
        return {node: (x, y) for node, (x, y) in self._ask("describe")["positions"]}

    def move(self, node: int, x: float, y: float) -> None:
        """The node stays there, in metres, until it is moved again."""
        self.move_all({node: (x, y)})

    def move_all(self, places: Mapping[int, Point]) -> None:
        """Several at once, as for one step of another simulator."""
        plain = [(_plain(node), float(x), float(y)) for node, (x, y) in places.items()]
        self._ask("move", places=plain)

    def cut(self, nodes: Nodes) -> None:
        """Nothing passes between these nodes and the rest. Cuts add up."""
        self._ask("cut", nodes=_plain(nodes))

    def heal(self) -> None:
        """Ends every `cut`."""
        self._ask("heal")

    def kill(self, nodes: Nodes) -> None:
        """As a power cut would, with the nodes' commands."""
        self._ask("kill", nodes=_plain(nodes))

    def restart(self, nodes: Nodes, keep_state: bool = True) -> None:
        """Kills those that run. Returns once they answer, with their commands started again."""
        self._ask("restart", nodes=_plain(nodes), keep_state=bool(keep_state))

    def wait_until_ready(self, timeout: float = _PATIENCE_SECONDS) -> None:
        """Until the running nodes have found each other: wherever a path of links exists, one of
        neighbours does, and each leaf has had its first wake. Subscriptions may still be
        spreading."""
        deadline = time.monotonic() + timeout
        while reason := self._unready():
            if time.monotonic() > deadline:
                raise TimeoutError(f"after {timeout:g} s, {reason}")
            time.sleep(_POLL_SECONDS)

    def _unready(self) -> str | None:
        described = self._ask("describe")
        boots = {node: boot for node, boot in described["boots"] if boot}
        for node, has_slept in described["leaves"]:
            if boots.pop(node, None) and not has_slept:
                return f"leaf {node} has not had its first wake"
        links = [(a, b) for a, b in described["links"] if a in boots and b in boots]
        if apart := self._apart(boots, links):
            return "nothing joins nodes " + ", ".join(f"{a} and {b}" for a, b in apart[:5])
        return None

    def _apart(self, boots: dict[int, str], links: list[tuple[int, int]]) -> list[tuple[int, int]]:
        known = {node: self._neighbours(node) for node in boots}
        islands = {node: {node} for node in boots}
        for a, b in links:
            if boots[b] in known[a] and boots[a] in known[b] and islands[a] is not islands[b]:
                joined = islands[a] | islands[b]
                islands.update(dict.fromkeys(joined, joined))
        return [(a, b) for a, b in links if islands[a] is not islands[b]]

    def _neighbours(self, node: int) -> list[str]:
        # A client of its own, since another thread may be using the caller's.
        with suppress(NoNode), Client(self.state(node), _PATIENCE_SECONDS) as client:
            return [neighbour["boot"] for neighbour in client.status()["neighbours"]]
        return []

    def _launch(self) -> None:
        if self.out in control.running():
            raise Refused(f"an emulation is running in {self.out}: choose another folder")
        # Not a fork, which the caller's threads and open files would make unsafe.
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", "roamcast_tools.emulate.hosted"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env=os.environ | {"TMPDIR": tempfile.gettempdir()},  # where `running` will look
        )
        assert process.stdin is not None
        pickle.dump((self._scenario, self._overrides, self.out, self._options), process.stdin)
        process.stdin.flush()
        while (folder := control.running().get(self.out)) is None:
            if process.poll() is not None:
                self.close()  # This raises the cause.
                raise ConnectionError("the emulation has ended")
            time.sleep(_POLL_SECONDS)
        self._control = folder

    def _ask(self, op: str, **fields: object) -> Message:
        if self._process is None:
            raise Refused("the emulation is not running")
        try:
            return control.ask(self._control, op, **fields)
        except ConnectionError as error:
            ended = error
        self.close()  # This raises the cause.
        raise ended


def _plain(nodes: object) -> object:
    """As JSON can carry them: another simulator's ids may be NumPy's."""
    if isinstance(nodes, Iterable) and not isinstance(nodes, str):
        return [_plain(node) for node in nodes]
    return int(nodes) if isinstance(nodes, Integral) and not isinstance(nodes, bool) else nodes
