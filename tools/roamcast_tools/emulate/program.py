"""A scenario's `command` on one node. It lives while the node does."""

import asyncio
import os
import shutil
import signal
import subprocess
import sysconfig
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from roamcast.errors import Refused
from roamcast_tools.common.terminal import say
from roamcast_tools.common.words import named
from roamcast_tools.emulate.daemon import COMMAND_ERRORS, COMMAND_OUTPUT, NodeFailed, ending
from roamcast_tools.emulate.medium import Medium
from roamcast_tools.emulate.supervisor import MARK, marked
from roamcast_tools.scenario.loading import EXAMPLES
from roamcast_tools.scenario.plan import NodeSpec, Plan

_COMMAND_OF = "ROAMCAST_COMMAND_OF"  # Tells its processes from those of `roamcast exec`.
# Python would otherwise lose all that it has buffered when it is stopped at the run's end.
_UNBUFFERED = {"PYTHONUNBUFFERED": "1"}
_FIRST_LINE_BYTES = 256  # As much as the kernel reads.
_GRACE_SECONDS = 2
_POLL_SECONDS = 0.02


class ProgramFailed(NodeFailed):
    """A node's command went wrong."""


def require_programs(plan: Plan) -> None:
    """Refuses a command that its nodes couldn't start."""
    for node in plan.nodes:
        if node.sleep and node.command:
            raise Refused(
                f"{plan.name}: groups.{node.group} has both `sleep` and `command`, "
                "but a leaf runs no programs"
            )
    folder = _working_folder(plan)
    for name in sorted({node.command[0] for node in plan.nodes if node.command}):
        nodes = named("node", [node.id for node in plan.nodes if node.command[:1] == (name,)])
        place = f"{plan.name}: the command on {nodes}"
        if os.sep in name and not shutil.which(folder / name):
            raise Refused(f"{place}: {folder / name} is not an executable file")
        if os.sep in name and _saved_on_windows(folder / name):
            raise Refused(f"{place}: {folder / name} has CRLF line ends; save it with LF")
        if os.sep not in name and not shutil.which(name, path=search_path()):
            raise Refused(
                f"{place}: {name!r} is not on the PATH; give a program and its "
                'arguments, as in ["./app", "--fast"] or ["sh", "-c", "..."]'
            )


def _saved_on_windows(script: Path) -> bool:
    """The kernel would look for an interpreter whose name ends in CR, and blame the script."""
    with suppress(OSError), script.open("rb") as file:
        line = file.readline(_FIRST_LINE_BYTES)
        return line.startswith(b"#!") and line.endswith(b"\r\n")
    return False


def environment(node: int, state: Path) -> dict[str, str]:
    """What tells a process that it is on the node."""
    return {"ROAMCAST_ID": str(node), "ROAMCAST_STATE": str(state), MARK: os.environ[MARK]}


def unfinished(programs: Mapping[int, "Program"]) -> dict[str, list[int]]:
    """Says on which nodes the command still runs, and where it has let go of processes."""
    running = [node for node, program in programs.items() if program.running()]
    families: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for process, variables in marked(os.environ[MARK]):
        with suppress(KeyError, ValueError, psutil.Error):
            families[int(variables[_COMMAND_OF])][process.pid] = process.ppid()
    # The command is the one process of its family whose parent is a stranger. Others are orphans.
    forked = [
        node
        for node, parents in sorted(families.items())
        if sum(parent not in parents for parent in parents.values()) > (node in running)
    ]
    if running:
        say(f"  stopping the command, which is still running on {named('node', running)}")
    if forked:
        say(f"  stopping processes that the command left behind on {named('node', forked)}")
    return {"running": running, "forked": forked}


@dataclass(eq=False)
class Program:
    """On a node without a command, every method does nothing.

    A command runs at a lower priority, by `niceness`. All of them start at once, and with equal
    shares of the processors they would hold up the emulator and the nodes until they had loaded.
    """

    plan: Plan
    spec: NodeSpec
    state: Path
    medium: Medium
    niceness: int
    _process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if not self.spec.command:
            return
        identity = environment(self.spec.id, self.state) | {_COMMAND_OF: str(self.spec.id)}
        with (
            self.medium.inside(self.spec.id),
            (self.state / COMMAND_OUTPUT).open("ab") as output,
            (self.state / COMMAND_ERRORS).open("ab") as errors,
        ):
            try:
                self._process = subprocess.Popen(
                    self.spec.command,
                    cwd=_working_folder(self.plan),
                    env={**_UNBUFFERED, **os.environ, **identity, "PATH": search_path()},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=errors,
                    # One signal then reaches its children too. A session would do that as well,
                    # but Linux gives each session an equal share, whatever its priority.
                    process_group=0,
                )
            except OSError as error:
                what = f"node {self.spec.id} can't start its command: {error}"
                raise ProgramFailed(what) from None
        with suppress(ProcessLookupError, PermissionError):  # It has ended, or changed its user.
            lower = os.getpriority(os.PRIO_PROCESS, 0) + self.niceness
            os.setpriority(os.PRIO_PGRP, self._process.pid, lower)

    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def check(self) -> None:
        if self._process is not None and (status := self._process.poll()):
            what = f"the command on node {self.spec.id} failed with {ending(status)}"
            raise ProgramFailed.quoting(what, self.state / COMMAND_ERRORS)

    async def end(self, how: signal.Signals) -> None:
        """What it does once signalled is no failure. What escapes is left to the supervisor."""
        self.check()
        process, self._process = self._process, None
        if process is None:
            return
        _signal_group(process, how)
        deadline = time.monotonic() + _GRACE_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        _signal_group(process, signal.SIGKILL)


def _signal_group(process: subprocess.Popen[bytes], how: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of the dead.
        os.killpg(process.pid, how)


def _working_folder(plan: Plan) -> Path:
    """Paths are relative to the scenario, but a program mustn't write among the shipped ones."""
    return Path.cwd() if plan.folder == EXAMPLES else plan.folder


def search_path() -> str:
    """So that `roamcast` and `python3` are this installation's, even if it is not activated."""
    return os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
