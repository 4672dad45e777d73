"""Finds a scenario file, applies `--set` overrides, and says where its mistakes are."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast_host import stack_file
from roamcast_host.toml import parse_toml
from roamcast_tools.traces.source import Source, quoted, read_sources

from .limits import MAX_FILE_BYTES
from .schema import Mistake, Place, keys_of, nearest, table
from .settings import TOPOLOGIES, VERSION, WORKLOADS, Settings
from .stack import unusable
from .values import located

EXAMPLES = Path(__file__).parent / "examples"

_MODELS: dict[Place, Mapping[str, type]] = {
    ("topology", "model"): TOPOLOGIES,
    ("workload", "model"): WORKLOADS,
}
_FILES = (("topology", "file"), ("workload", "file"), ("relays", "file"))


@dataclass(frozen=True)
class Scenario:
    path: Path
    settings: Settings
    source: Source
    overridden: Sequence[Place]


def shipped() -> list[str]:
    """The names that `load` finds without a path."""
    return sorted(path.stem for path in EXAMPLES.glob("*.toml"))


def load(path: str | Path, overrides: Iterable[str] = ()) -> Scenario:
    """Reads and checks a scenario. Each override is `KEY=VALUE`, as in `stack.name=flood`."""
    path = _find(Path(path))
    source = read_sources(path, MAX_FILE_BYTES)[0]
    tables = _parse(source)
    stack = tables.get(_spelling(tables, "stack"))
    if isinstance(stack, dict) and stack_file.is_file(stack.get(key := _spelling(stack, "name"))):
        stack[key] = str(located(stack[key], path.parent.absolute()))
    changes = [_with_files(*_override(each), path.parent) for each in overrides]
    for place, value in {_folded(place): value for place, value in changes}.items():
        _drop_leftovers(tables, place, str(value))
    for place, value in changes:
        _assign(tables, place, value)
    overridden = [place for place, _ in changes]
    with explained(source, overridden):
        return Scenario(path, table(Settings)(tables), source, overridden)


@contextmanager
def explained(source: Source, overridden: Sequence[Place]) -> Iterator[None]:
    """Turns a `Mistake` into a message that names the file and line, or the override."""
    try:
        yield
    except Mistake as mistake:
        place = _folded(mistake.place)
        message = f"{_dotted(mistake.place)}: {mistake}"
        for override in map(_folded, overridden):
            if override[: len(place)] == place[: len(override)]:
                raise Refused(f"{source.name}, with --set: {message}") from None
        raise source.refuse(_line_of(source, place), message) from None


def _find(path: Path) -> Path:
    with suppress(OSError):  # reading it will say what is wrong
        if len(path.parts) == 1 and (path.is_dir() or not path.exists()):
            name = path.name.removesuffix(".toml")
            if name in shipped():
                return EXAMPLES / f"{name}.toml"
            hint = nearest(name, shipped())
            raise Refused(f"{path} is neither a file nor a shipped scenario; {hint}")
    return path


def _parse(source: Source) -> dict[str, Any]:
    tables = parse_toml(source.text, source.name)
    version = tables.get("version")
    if isinstance(version, int) and version > VERSION:
        raise source.refuse(None, f"it is version {version}, and this Roamcast reads {VERSION}")
    return tables


def _override(assignment: str) -> tuple[Place, Any]:
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals or not all(name.split(".")):
        raise Refused(f"--set takes KEY=VALUE, as in stack.name=flood, not {quoted(assignment)}")
    place = tuple(int(p) if re.fullmatch(r"[0-9]{1,9}", p) else p for p in name.split("."))
    if text.lower() in ("true", "false"):
        return place, text.lower() == "true"
    try:
        return place, parse_toml(f"value = {text}", f"--set {_dotted(place)}")["value"]
    except Refused:
        if text.startswith(("[", "{")) and not text.isprintable():  # a pasted list or table
            raise
        return place, text


def _with_files(place: Place, value: Any, folder: Path) -> tuple[Place, Any]:
    """A file that an override names is beside the scenario, or else in the working directory."""
    names_stack = _folded(place) == ("stack", "name") and stack_file.is_file(value)
    if isinstance(value, list) and _folded(place) in _FILES:
        return place, [_with_files(place, each, folder)[1] for each in value]
    if isinstance(value, str) and (names_stack or _folded(place) in _FILES):
        return place, str(located(value, folder, Path()).absolute())
    return place, value


def _assign(tables: dict[str, Any], place: Place, value: Any) -> None:
    container: Any = tables
    for depth, part in enumerate(place, 1):
        if isinstance(container, dict):
            part = _spelling(container, str(part))
            container.setdefault(part, {})
        elif not (isinstance(container, list) and part in range(len(container))):
            raise Refused(f"--set {_dotted(place)}: {_dotted(place[: depth - 1])} has no {part}")
        if depth == len(place):
            container[part] = value
        container = container[part]


def _spelling(section: dict[str, Any], name: str) -> str:
    """How the file spells this key."""
    alike = (each for each in section if each.lower() == name.lower())
    return name if name in section else next(alike, name)


def _drop_leftovers(tables: dict[str, Any], place: Place, chosen: str) -> None:
    """An override that picks another stack or model takes the old one's own keys away with it."""
    section = tables.get(_spelling(tables, str(place[0])))
    if not isinstance(section, dict):
        return
    given = {name.lower(): value for name, value in section.items()}
    leftovers: Iterable[str] = ()
    if place == ("stack", "name") and str(given.get("name")).lower() != chosen.lower():
        leftovers = unusable(chosen, given)
    elif place in _MODELS:
        old, new = (_MODELS[place].get(str(name).lower()) for name in (given.get("model"), chosen))
        leftovers = keys_of(old).keys() - keys_of(new).keys() if old and new else ()
    for name in leftovers:
        section.pop(_spelling(section, name), None)


def _folded(place: Place) -> Place:
    return tuple(part.lower() if isinstance(part, str) else part for part in place)


def _dotted(place: Place) -> str:
    return ".".join(str(part)[:40] if str(part).isprintable() else quoted(part) for part in place)


def _line_of(source: Source, place: Place) -> int | None:
    """The line that comes nearest to setting this key, since `tomllib` keeps no lines."""
    section: Place = ()
    repeats: dict[Place, int] = {}
    best, depth = None, 0
    for line, text in source.lines():
        match = re.match(r"(\[\[?)([^\]]+)\]|([\w.\"' -]+)=", text)
        if not match:
            continue
        names = _folded(tuple(part.strip(" \"'") for part in (match[2] or match[3]).split(".")))
        if match[1] == "[[":
            repeats[names] = repeats.get(names, -1) + 1
            section = (*names, repeats[names])
        elif match[1]:
            section = names
        here = section if match[1] else section + names
        shared = min(len(here), len(place))
        if shared > depth and here[:shared] == place[:shared]:
            best, depth = line, shared
    return best
