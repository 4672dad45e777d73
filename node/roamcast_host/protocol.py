"""What the node and its clients agree on: where the socket is and what its lines hold.

docs/reference/socket.md is the specification.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from roamcast.errors import Busy, Refused
from roamcast_host.jsonform import TOO_LARGE, Attrs, dumps, from_json, parse

VERSION = 1
SOCKET = "node.sock"
REQUEST_BYTES = 65536
KEEP_SECONDS = 86400
RETRY_SECONDS = 0.1
_ADDRESS_BYTES = 103  # macOS; Linux has four more

Folder = str | os.PathLike[str]
Message = dict[str, Any]


class NoNode(ConnectionError):
    """No node answers at the state folder, or it went away before it answered."""


class NotStored(OSError):
    """The node couldn't put on disk what it was asked to store."""


ERRORS: dict[str, type[Exception]] = {"refused": Refused, "busy": Busy, "not_stored": NotStored}


class Event(NamedTuple):
    id: str
    source: int
    age_ms: int
    attrs: Attrs
    missed: int = 0
    """How many events just before this one were dropped because the subscriber fell behind."""
    redelivered: bool = False
    """Whether a named subscription may have been handed this event before."""
    age_bound: bool = False
    """Whether it may be older than `age_ms`, as a node that held it was off for an unknown time."""


def state_folder(given: Folder | None = None) -> str:
    if chosen := given or os.environ.get("ROAMCAST_STATE"):
        if os.path.exists(chosen) and not os.path.isdir(chosen):
            raise Refused(f"can't use {chosen} as the state folder: it is a file")
        return os.fspath(chosen)
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.join(home, "roamcast")


def at_socket(state: Folder, use: Callable[[str], object]) -> None:
    """Call `bind` or `connect` with the socket's address, however long the folder's path is."""
    path = os.path.join(state, SOCKET)
    if len(os.fsencode(path)) <= _ADDRESS_BYTES:
        use(path)
        return
    if not hasattr(os, "O_PATH"):  # not Linux
        from tempfile import TemporaryDirectory

        with TemporaryDirectory(dir="/tmp") as short:
            os.symlink(os.path.abspath(state), f"{short}/state")
            use(f"{short}/state/{SOCKET}")
        return
    folder = os.open(state, os.O_PATH)
    try:
        use(f"/proc/self/fd/{folder}/{SOCKET}")
    finally:
        os.close(folder)


def no_node(state: str, error: OSError | None = None) -> NoNode:
    if isinstance(error, FileNotFoundError | ConnectionRefusedError):
        return NoNode(f"no node runs at {state}: start `roamcast node`, or give its --state")
    reason = (error.strerror or "it timed out") if error else "it closed the connection"
    return NoNode(f"the node at {state} didn't answer: {reason}")


def request(op: str, **fields: object) -> bytes:
    try:
        line = dumps({"v": VERSION, "op": op, **fields}).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused(str(error)) from None
    if len(line) > REQUEST_BYTES:
        if op == "publish":
            raise Refused(TOO_LARGE)
        raise Refused(f"too large: {len(line)} bytes as JSON, and the limit is {REQUEST_BYTES}")
    return line + b"\n"


def publish_request(attrs: Attrs, keep: float, wait: bool, age_ms: int = 0) -> bytes:
    if not 0 <= keep <= KEEP_SECONDS:
        raise Refused(f"keep must be from 0 to {KEEP_SECONDS} seconds, not {keep}")
    if isinstance(attrs, dict) and not all(isinstance(name, str) for name in attrs):
        raise Refused("attribute names must be text")  # JSON would quietly make text of them
    age = {"age_ms": age_ms} if age_ms else {}
    return request("publish", attrs=attrs, keep_ms=round(keep * 1000), wait=wait, **age)


def read_reply(line: bytes) -> Message:
    """The node's message, or the exception that it stands for."""
    message: Message = parse(line)
    if message["type"] == "error":
        raise ERRORS.get(message["error"], Refused)(message["message"])
    return message


def event_fields(event: Event) -> Message:
    """The event for JSON, where the marks appear only when they are set."""
    marks = Event._field_defaults
    return {name: value for name, value in event._asdict().items() if value or name not in marks}


def read_event(message: Message) -> Event:
    fields = {name: message[name] for name in Event._fields if name in message}
    return Event(**fields)._replace(attrs=from_json(message["attrs"]))
