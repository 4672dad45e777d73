"""The roster: names, groups, positions and SSH addresses of nodes, as a person writes them."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from roamcast.errors import Refused
from roamcast_host.text import is_plain
from roamcast_host.toml import read_toml

VERSION = 1
NAME = "roster.toml"
MAX_NODES = 4096
ALL = "all"
_NAME_LENGTH = 64
# Never a leading dash, which ssh would take for an option.
_SSH = re.compile(r"(ssh://)?\w[\w.@:%\[\]-]*", re.ASCII)


class Entry(NamedTuple):
    name: str | None = None
    lat: float | None = None
    lon: float | None = None
    ssh: str | None = None
    state: str | None = None
    """The node's state folder, as seen over SSH."""
    leaf: bool = False
    """It sleeps, so no trial waits for it."""
    groups: tuple[str, ...] = ()


Roster = dict[int, Entry]


def find(given: Path | None, state: Path) -> Roster:
    """The roster that was named, else the one in the state folder, else an empty one."""
    if given is None and not (state / NAME).exists():
        return {}
    return read(given or state / NAME)


def read(path: Path) -> Roster:
    tables = read_toml(path, "roster", VERSION)
    nodes = tables.pop("nodes", None)
    if tables or not isinstance(nodes, dict):
        raise Refused(f'{path}: a roster is a [nodes] table with lines like 7 = {{name = "gate"}}')
    if len(nodes) > MAX_NODES:
        raise Refused(f"{path}: a roster holds at most {MAX_NODES} nodes")
    roster: Roster = {}
    names = set()
    for key, fields in nodes.items():
        try:
            node, entry = _node_id(key), _entry(fields)
            if node in roster:
                raise Refused("this id is listed twice")
            if entry.name and _as_typed(entry.name) in names:
                raise Refused(f"another node is named {entry.name!r} too")
        except Refused as error:
            raise Refused(f"{path}: node {key[:20]!r}: {error}") from None
        roster[node] = entry
        names.add(_as_typed(entry.name or ""))
    return roster


def identify(word: str, roster: Roster) -> int:
    """The id of the node that a user means by a name or a number."""
    if (node := named(word, roster)) is not None:
        return node
    try:
        return _node_id(word)
    except Refused:
        raise Refused(f"{word!r} is neither a node's id nor a name in the roster") from None


def select(words: Iterable[str], roster: Roster) -> list[int] | None:
    """The nodes that ids, names and groups stand for, which commas may part. None for `all`."""
    nodes: list[int] = []
    for given in words:
        whole = named(given, roster) is not None or _members(given, roster)  # with its comma
        for word in [given] if whole else map(str.strip, given.split(",")):
            if word == ALL and named(word, roster) is None:
                return None
            members = _members(word, roster)
            if members and named(word, roster) is not None:
                raise Refused(f"{word!r} is both a node and a group in the roster: rename one")
            nodes += members or [identify(word, roster)]
    return list(dict.fromkeys(nodes))


def label(node: int, roster: Roster) -> str:
    return roster.get(node, Entry()).name or str(node)


def named(word: str, roster: Roster) -> int | None:
    """The node of this name. A plain space stands for a no-break one, which few can type."""
    alike = (
        n for n, entry in roster.items() if entry.name and _as_typed(entry.name) == _as_typed(word)
    )
    return next(alike, None)


def check_ssh(address: str) -> str:
    if not _SSH.fullmatch(address):
        raise Refused(f"{address[:60]!r} is not like USER@HOST or ssh://USER@HOST:PORT")
    return address


def _members(group: str, roster: Roster) -> list[int]:
    return [n for n, entry in roster.items() if _as_typed(group) in map(_as_typed, entry.groups)]


def _as_typed(name: str) -> str:
    return re.sub(r"\s", " ", name)


def _node_id(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", text) or int(text) >= 2**32:
        raise Refused("an id is a whole number from 0 to 4294967295")
    return int(text)


def _groups(value: Any) -> tuple[str, ...]:
    groups = value if isinstance(value, list) else [value]
    for group in groups:
        if not isinstance(group, str) or not is_plain(group) or not group.strip():
            raise Refused('groups must be a list of names, such as ["north", "valves"]')
        if group == ALL or group.isdigit():
            raise Refused(f"a group can't be named {ALL}, or by a number")
    return tuple(groups)


def _entry(fields: Any) -> Entry:
    if not isinstance(fields, dict):
        raise Refused('expected a table, such as {name = "gate"}')
    for key, value in fields.items():
        if key not in Entry._fields:
            raise Refused(f"{key[:20]!r} is not one of {', '.join(Entry._fields)}")
        if limit := {"lat": 90, "lon": 180}.get(key):
            if type(value) not in (int, float) or not abs(value) <= limit:
                raise Refused(f"{key} must be a number of degrees from -{limit} to {limit}")
        elif key == "leaf":
            if type(value) is not bool:
                raise Refused("leaf must be true or false")
        elif key == "groups":
            fields[key] = _groups(value)
        elif not isinstance(value, str) or not is_plain(value):
            raise Refused(f"{key} must be text, without control characters")
    entry = Entry(**fields)
    if (entry.lat is None) != (entry.lon is None):
        raise Refused("give both lat and lon, or neither")
    if entry.name and (len(entry.name) > _NAME_LENGTH or entry.name.isdigit()):
        raise Refused(f"a name has at most {_NAME_LENGTH} characters, and is not a number")
    if entry.ssh:
        check_ssh(entry.ssh)
    return entry
