"""One node's `roamcast node` process, driven only through its command line and its socket."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Self

from roamcast_host import protocol
from roamcast_host.async_client import AsyncClient, Connection
from roamcast_host.keys import write_key
from roamcast_host.protocol import Event, Message, NoNode
from roamcast_tools.common.folder import remove
from roamcast_tools.emulate import live_page
from roamcast_tools.emulate.medium import Medium
from roamcast_tools.scenario.plan import NodeSpec

COMMAND_OUTPUT, COMMAND_ERRORS = "stdout.txt", "stderr.txt"
_KEY, _MESSAGES, _LOGS = "network.key", "messages.txt", "log"
_NOT_THE_NODES = (
    *(_KEY, _MESSAGES, _LOGS, COMMAND_OUTPUT, COMMAND_ERRORS),
    *(live_page.POSITION, live_page.ROSTER, live_page.GATEWAY_FILES),
)
_ALL_LOG_FILES = 100_000
_PATIENCE_SECONDS = 60  # Long, since a machine that is overloaded must still finish and say so.
_NICENESS = 15
_DYING_SECONDS = 10
_POLL_SECONDS = 0.02


class NodeFailed(OSError):
    """A node's daemon went wrong, and the scenario had not asked for that."""

    @classmethod
    def quoting(cls, what: str, messages: Path) -> Self:
        last_words = messages.read_text(errors="replace").strip().rpartition("\n")[2][-300:]
        return cls(f"{what}; {messages} ends: {last_words}" if last_words else what)


def ending(status: int) -> str:
    return f"status {status}" if status >= 0 else f"signal {-status}"


class Daemon:
    def __init__(
        self, spec: NodeSpec, state: Path, key: bytes, medium: Medium, flags: Sequence[str] = ()
    ) -> None:
        self.client = AsyncClient(state, _PATIENCE_SECONDS)
        self._id = spec.id
        self.state = state
        self._medium = medium
        self._command = [*_command(spec, state, medium), *flags]
        self._process: subprocess.Popen[bytes] | None = None
        state.mkdir(parents=True)
        write_key(state / _KEY, key)

    async def start(self) -> Message:
        """Gives the node's status, once it answers."""
        with self._medium.inside(self._id), (self.state / _MESSAGES).open("ab") as messages:
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=messages,
                stderr=messages,
                process_group=0,  # Out of reach of the terminal's Ctrl-C.
            )
        async for _ in _polls():
            self.check()
            with suppress(NoNode):
                return await self.client.status()
        raise self._failure("didn't start")

    def give_way(self) -> None:
        """Lets the emulator have a processor first, until the daemon's next start."""
        if self._process is not None:
            lower = os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS
            os.setpriority(os.PRIO_PROCESS, self._process.pid, lower)

    def check(self) -> None:
        if self._process is not None and (status := self._process.poll()) is not None:
            raise self._failure(f"ended unasked, with {ending(status)}")

    async def explain_silence(self) -> None:
        """Raises if the process has ended. Its socket closes a moment before that shows."""
        async for _ in _polls(_DYING_SECONDS):
            self.check()

    async def end(self, signal: int) -> None:
        process, self._process = self._process, None
        assert process is not None
        self.client.close()
        process.send_signal(signal)
        async for _ in _polls():
            if process.poll() in (0, -signal):
                return
            if process.returncode is not None:
                break
        raise self._failure("didn't stop cleanly")

    def forget(self) -> None:
        """Wipes what the node has saved. Its logs, and what others keep there, stay."""
        for path in self.state.iterdir():
            if not path.name.startswith(_NOT_THE_NODES):
                remove(path)

    async def subscribe(self, text: str, name: str | None) -> tuple[int, AsyncIterator[Event]]:
        """The node's number for the subscription, and its events until this process ends.

        The Python client won't do here: it follows a node into its next boot, and never ends.
        """
        connection = Connection(str(self.state))
        reply = await connection.ask(protocol.request("subscribe", filter=text, name=name), None)

        async def events() -> AsyncIterator[Event]:
            with closing(connection), suppress(NoNode):
                while True:
                    yield (event := protocol.read_event(await connection.read()))
                    if name is not None and self._process is not None:
                        connection.tell(protocol.request("ack", id=event.id))

        return reply["sub"], events()

    def _failure(self, what: str) -> NodeFailed:
        return NodeFailed.quoting(f"node {self._id} {what}", self.state / _MESSAGES)


def _command(spec: NodeSpec, state: Path, medium: Medium) -> list[str]:
    return [
        *(sys.executable, "-P", "-m", "roamcast_tools.cli", "node"),
        f"--id={spec.id}",
        f"--state={state}",
        f"--key={state / _KEY}",
        f"--stack={spec.stack_file or spec.stack}",
        f"--profile={spec.profile}",
        f"--log-files={_ALL_LOG_FILES}",
        *(f"--option={name}={json.dumps(value)}" for name, value in spec.options.items()),
        *(
            f"--link={medium.link(spec.id, link)},name={link.name},"
            f"mtu={link.mtu},bitrate={link.bitrate}"
            for link in spec.links
        ),
    ]


async def _polls(seconds: float = _PATIENCE_SECONDS) -> AsyncIterator[None]:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
        yield
