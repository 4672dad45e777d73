"""What the node and its clients agree on: where the socket is and what its lines hold.

docs/reference/socket.md is the specification.
"""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from roamcast.errors import Busy, NoReply, NoSubscriber, Refused
from roamcast_host.jsonform import TOO_LARGE, Attrs, dumps, from_json, parse

if TYPE_CHECKING:
    from roamcast.services.subscriptions import Delivery

VERSION = 1
SOCKET = "node.sock"
STATE_AT_HOME = ".local/state/roamcast"
REQUEST_BYTES = 65536
KEEP_SECONDS = 86400
TIMEOUT_SECONDS = 30  # of a request, at most
UNACKED = 100_000  # ids of which an acknowledgement is understood
RETRY_SECONDS = 0.1
_ADDRESS_BYTES = 103  # macOS; Linux has four more

Folder = str | os.PathLike[str]
Message = dict[str, Any]


class NoNode(ConnectionError):
    """No node answers at the state folder, or it went away before it answered."""


class NotStored(OSError):
    """The node couldn't put on disk what it was asked to store."""


ERRORS: dict[str, type[Exception]] = {
    "refused": Refused,
    "busy": Busy,
    "not_stored": NotStored,
    "no_subscriber": NoSubscriber,
    "no_reply": NoReply,
}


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
    late: bool = False
    """Whether a later event of its publisher came first."""
    urgent: bool = False
    expires_in_ms: int = 0
    """The time that it had left when it was handed over; 0 if it doesn't expire."""
    asks: bool = False
    """Whether it is a request."""
    kept: bool = False
    latest: str = ""
    """The same for all events that replace each other, and otherwise empty. Not their name."""
    token: str = ""
    responder: Callable[[Attrs], Any] | None = None

    def reply(self, attrs: Attrs) -> Any:
        """Answers a request. Gives the reply's id, or "" if the request has timed out.

        Await it if the event came from an `AsyncClient`.
        """
        if self.responder is None:
            raise Refused("this event is no request, so it can't be replied to")
        return self.responder(attrs)


_SENT = frozenset(Event._fields) - {"responder"}


def event_of(delivery: "Delivery", age_ms: int, missed: int = 0) -> Event:
    return Event(
        delivery.id,
        delivery.source,
        age_ms,
        delivery.attrs,
        missed,
        age_bound=delivery.age_bound,
        late=delivery.late,
        urgent=delivery.urgent,
        expires_in_ms=delivery.expires and max(delivery.expires - age_ms, 1),
        asks=bool(delivery.token),
        kept=delivery.kept,
        latest=delivery.latest.hex(),
        token=delivery.token.hex(),
    )


def state_folder(given: Folder | None = None) -> str:
    if chosen := given or os.environ.get("ROAMCAST_STATE"):
        if os.path.exists(chosen) and not os.path.isdir(chosen):
            raise Refused(f"can't use {chosen} as the state folder: it is a file")
        return os.fspath(chosen)
    own = own_state()
    theirs = os.geteuid() == 0 and not os.environ.get("XDG_STATE_HOME") and callers_state()
    # Root has a folder of its own if its node needed root's files, or was of release 0.1.0.
    if theirs and (not os.path.exists(own) or (_answers(theirs) and not _answers(own))):
        return theirs
    return own


def own_state() -> str:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.join(home, "roamcast")


def callers_home() -> str | None:
    """Under sudo, the home folder of the user who called it."""
    user = os.environ.get("SUDO_UID", "")
    if not user.isdecimal() or int(user) in (0, os.geteuid()):
        return None
    import pwd

    try:
        return os.environ.get("SUDO_HOME") or pwd.getpwuid(int(user)).pw_dir
    except (KeyError, OverflowError):
        return None


def callers_state() -> str | None:
    home = callers_home()
    return home and os.path.join(home, STATE_AT_HOME)


def _answers(state: Folder) -> bool:
    import socket

    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(RETRY_SECONDS)
        try:
            at_socket(state, probe.connect)
        except OSError:
            return False
    return True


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
        if "attrs" in fields:
            raise Refused(TOO_LARGE)
        raise Refused(f"too large: {len(line)} bytes as JSON, and the limit is {REQUEST_BYTES}")
    return line + b"\n"


def publish_request(
    attrs: Attrs,
    keep: float,
    wait: bool,
    age_ms: int = 0,
    urgent: bool = False,
    expires: float = 0,
    latest: str = "",
    asked_ns: int = 0,
) -> bytes:
    for name, seconds in (("keep", keep), ("expires", expires)):
        if not 0 <= seconds <= KEEP_SECONDS:
            raise Refused(f"{name} must be from 0 to {KEEP_SECONDS} seconds, not {seconds}")
    options = {"age_ms": age_ms, "urgent": bool(urgent), "latest": latest}
    if expires or latest:
        options["expires_ms"] = expires and max(round(expires * 1000), 1)
        options["asked_ns"] = asked_ns or time.monotonic_ns()
    given = {name: value for name, value in options.items() if value}
    return request("publish", attrs=named(attrs), keep_ms=round(keep * 1000), wait=wait, **given)


def ask_request(attrs: Attrs, timeout: float, count: int, urgent: bool, **more: object) -> bytes:
    if not 0 < timeout <= TIMEOUT_SECONDS:
        raise Refused(f"timeout must be over 0 and up to {TIMEOUT_SECONDS} seconds, not {timeout}")
    times = {"timeout_ms": max(round(timeout * 1000), 1), "asked_ns": time.monotonic_ns()}
    return request("request", attrs=named(attrs), count=count, urgent=bool(urgent), **times, **more)


def reply_request(token: str, attrs: Attrs) -> bytes:
    return request("reply", token=token, attrs=named(attrs))


def first_reply(replies: list[Event], timeout: float) -> Event:
    if not replies:
        raise NoReply(f"no reply came within {timeout:g} seconds")
    return replies[0]


def named(attrs: Attrs) -> Attrs:
    if isinstance(attrs, dict) and not all(isinstance(name, str) for name in attrs):
        raise Refused("attribute names must be text")  # JSON would quietly make text of them
    return attrs


def read_reply(line: bytes) -> Message:
    """The node's message, or the exception that it stands for."""
    message: Message = parse(line)
    if message["type"] == "error":
        raise ERRORS.get(message["error"], Refused)(message["message"])
    return message


def event_fields(event: Event) -> Message:
    """The event as people see it in JSON, where the marks appear only when they are set."""
    return _fields(event, Event._fields.index("kept"))


def event_message(event: Event) -> Message:
    """The event as a client gets it."""
    message = {"type": "event"} | _fields(event, Event._fields.index("responder"))
    if event.expires_in_ms:  # it may wait in the socket
        message["sent_ns"] = time.monotonic_ns()
    return message


def _fields(event: Event, count: int) -> Message:
    marks = Event._field_defaults
    pairs = zip(Event._fields[:count], event, strict=False)
    return {name: value for name, value in pairs if value or name not in marks}


def read_event(message: Message) -> Event:
    fields = {name: value for name, value in message.items() if name in _SENT}
    fields["attrs"] = from_json(message["attrs"])
    return Event(**fields)
