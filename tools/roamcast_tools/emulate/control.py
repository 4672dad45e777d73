"""The socket of a running emulation, for `Emulation` and `roamcast exec`.

It lies in the supervisor's folder, beside a link to the run's. A connection carries one request and
its reply, framed as on a node's socket.
"""

import asyncio
import os
import socket
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path

from roamcast.errors import Refused
from roamcast_host import protocol
from roamcast_host.jsonform import dumps, parse
from roamcast_host.protocol import Message
from roamcast_tools.emulate.supervisor import FOLDER_PREFIX

_RUN = "run"


def listen(folder: Path, out: Path) -> socket.socket:
    """Requests wait here until `serve` takes them."""
    listener = socket.socket(socket.AF_UNIX)
    protocol.at_socket(folder, listener.bind)
    listener.listen()
    (folder / _RUN).symlink_to(out)
    return listener


async def serve(
    listener: socket.socket, answer: Callable[[Message], Awaitable[Message]]
) -> asyncio.Server:
    async def attend(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError, asyncio.CancelledError):
            if line := await reader.readline():
                try:
                    reply = {"type": "done", **await answer(_read_request(line))}
                except Refused as error:
                    reply = {"type": "error", "error": "refused", "message": str(error)}
                writer.write(dumps(reply).encode() + b"\n")
                await writer.drain()

    # From Python 3.13 on, start_unix_server looks up the socket's address, which may be stale.
    return await asyncio.start_server(attend, sock=listener)


def ask(folder: Path, op: str, **fields: object) -> Message:
    """Raises ConnectionError if the run has ended."""
    line = b""
    with socket.socket(socket.AF_UNIX) as connection, suppress(OSError):
        protocol.at_socket(folder, connection.connect)
        connection.sendall(protocol.request(op, **fields))
        with connection.makefile("rb") as replies:
            line = replies.readline()
    if not line.endswith(b"\n"):
        raise ConnectionError("the emulation has ended")
    return protocol.read_reply(line)


def running() -> dict[Path, Path]:
    """This user's emulations: for each run's folder, the one to `ask`."""
    runs = {}
    for folder in Path(tempfile.gettempdir()).glob(f"{FOLDER_PREFIX}*"):
        with socket.socket(socket.AF_UNIX) as connection, suppress(OSError):
            if folder.lstat().st_uid == os.geteuid():
                protocol.at_socket(folder, connection.connect)
                runs[(folder / _RUN).readlink()] = folder
    return runs


def _read_request(line: bytes) -> Message:
    request = parse(line)
    if not isinstance(request, dict) or request.get("v") != protocol.VERSION:
        raise Refused("the emulation was started by another version of Roamcast")
    return request
