"""A node's settings, from a TOML file and the command line, which wins."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_type_hints

from roamcast.errors import Refused
from roamcast.limits import PROFILES
from roamcast_host import position, stack_file
from roamcast_host.protocol import state_folder
from roamcast_host.text import decode_unicode
from roamcast_host.toml import read_toml

VERSION = 1


class Config(NamedTuple):
    """Each setting is annotated with what a user may give: a type, a range or choices."""

    link: Annotated[list[str], list]
    state: Annotated[Path, str]
    options: dict[str, Any]
    key: Annotated[Path | None, str] = None
    open: Annotated[bool, bool] = False
    id: Annotated[int | None, range(2**32)] = None
    stack: Annotated[str, str] = "adaptive"
    profile: Annotated[str, tuple(PROFILES)] = "host"
    group: Annotated[str | None, str] = None
    hold: Annotated[int | None, range(1, 1_000_001)] = None
    log: Annotated[str, ("full", "brief", "off")] = "full"
    log_files: Annotated[int, range(1, 100_001)] = 8
    log_file_kb: Annotated[int, range(1, 2**20 + 1)] = 8192
    position: Annotated[str | None, str] = None
    stacks: Annotated[Sequence[str], list] = ()
    secret: Annotated[Path | None, str] = None
    on_update: Annotated[str | None, str] = None


_ALLOWED: dict[str, type | range | tuple[str, ...]] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Config, include_extras=True).items()
    if name != "options"
}
SETTINGS = tuple(_ALLOWED)
_TYPES = {list: "a list of text", str: "text", bool: "true or false"}


def load(path: Path | None, given: dict[str, Any], options: dict[str, Any]) -> Config:
    """`given` holds the command line's settings, and `options` its stack options."""
    settings, stored_options = _read(path) if path else ({}, {})
    for name, value in given.items():
        _check(name, value, "--" + name.replace("_", "-"))
    if "key" in given or "open" in given:
        settings.pop("key", None)
        settings.pop("open", None)
    settings |= given
    if not settings.get("link"):
        raise Refused("a node needs a link: give --link ibss:wlan0 or --link udp:")
    if "key" in settings and settings.get("open"):
        raise Refused("give a key or make the network open, not both")
    if "key" not in settings and not settings.get("open"):
        raise Refused("give --key FILE (from `roamcast keygen`), or --open to let anybody in")
    for name in settings.get("stacks", ()):
        if not stack_file.is_file(name):
            raise Refused(
                f"stacks takes files that end in .py, not {name!r}: the rest are built in"
            )
    if "position" in settings:
        position.source(settings["position"])  # before any radio is touched
    if "on_update" in settings:
        _check_command(settings["on_update"])
    for name in {"key", "secret"} & settings.keys():
        settings[name] = Path(settings[name])
    settings["state"] = Path(state_folder(settings.get("state")))
    return Config(options=stored_options | options, **settings)


def names_state(path: Path | None, given: dict[str, Any]) -> bool:
    """Whether the user chose the state folder that `load` gives."""
    in_file = path and "state" in _read(path)[0]
    return bool(given.get("state") or in_file or os.environ.get("ROAMCAST_STATE"))


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    settings = read_toml(path, "config file", VERSION, decode_unicode)
    options = {}
    if isinstance(settings.get("stack"), dict):  # a [stack] table, as in a scenario
        options = settings.pop("stack")
        for key, setting in (("name", "stack"), ("profile", "profile")):
            if key in options:
                settings[setting] = options.pop(key)
    if isinstance(settings.get("link"), str):
        settings["link"] = [settings["link"]]
    for name, value in settings.items():
        _check(name, value, f"{path}: {name}")
    for name in {"state", "key", "secret"} & settings.keys():
        settings[name] = _beside(path, settings[name])
    if stack_file.is_file(settings.get("stack")):
        settings["stack"] = _beside(path, settings["stack"])
    if "stacks" in settings:
        settings["stacks"] = [_beside(path, file) for file in settings["stacks"]]
    kind, _, file = settings.get("position", "").partition(":")
    if kind == "file" and file:
        settings["position"] = "file:" + _beside(path, file)
    return settings, options


def _beside(config: Path, path: str) -> str:
    return str(config.parent / os.path.expanduser(path))


def _check_command(command: str) -> None:
    try:
        if not shlex.split(command):
            raise ValueError("it is empty")
    except ValueError as error:
        raise Refused(f"--on-update {command!r} is no command: {str(error).lower()}") from None


def _check(name: str, value: Any, place: str) -> None:
    allowed = _ALLOWED.get(name)
    if allowed is None:
        from difflib import get_close_matches

        nearest = get_close_matches(name, SETTINGS, n=1, cutoff=0)[0]
        raise Refused(f"{place} is not a setting: did you mean {nearest}?")
    if isinstance(allowed, range):
        valid = type(value) is int and value in allowed
        expected = f"a whole number from {allowed[0]} to {allowed[-1]}"
    elif isinstance(allowed, tuple):
        valid, expected = value in allowed, " or ".join(allowed)
    else:
        valid, expected = type(value) is allowed, _TYPES[allowed]
        if valid and allowed is not bool:
            texts = value if allowed is list else [value]
            valid = all(isinstance(text, str) and text and "\0" not in text for text in texts)
    if not valid:
        raise Refused(f"{place} must be {expected}, not {value!r}")
