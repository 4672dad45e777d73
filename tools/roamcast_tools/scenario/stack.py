"""`[stack]`: a row of the core's table of stacks, its options, and the nodes' profile."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast.limits import PROFILES
from roamcast.stacks import LAYERS, STACKS, resolve
from roamcast_host import stack_file

from .schema import Mistake, choice, lowered, nearest, number, under

_LAYERS = [layer for layer, _ in LAYERS]
_OWN_KEYS = ("name", "profile", "processing_ms")
profile_name = choice(*PROFILES)
processing_time = number(0, 1000)

# An estimate: the core takes 0.1 ms a frame on a PC's MicroPython, and an ESP32 is 60 to 100 times
# slower.
PROCESSING_MS = {"host": 0, "board": 8}


@dataclass(frozen=True)
class Stack:
    name: str = "adaptive"
    profile: str = "host"
    options: Mapping[str, Any] = field(default_factory=dict)
    file: Path | None = None
    """For a stack of the user's own."""
    processing_ms: float | None = None
    """None leaves it to each node's profile."""


def read_stack(value: Any) -> Stack:
    options = lowered(value)
    given = options.pop("name", Stack.name)
    with under("name"):
        name = _name(given)
    with under("profile"):
        profile = profile_name(options.pop("profile", Stack.profile))
    with under("processing_ms"):
        given_ms = options.pop("processing_ms", None)
        processing_ms = None if given_ms is None else processing_time(given_ms)
    check_options(name, options)
    file = Path(given) if stack_file.is_file(given) else None
    return Stack(name, profile, options, file, processing_ms)


def _name(given: Any) -> str:
    if stack_file.is_file(given):
        return stack_file.load(Path(given))
    return choice(*(name for name in STACKS if not stack_file.is_file(name)))(given)


def check_options(name: str, options: Mapping[str, Any]) -> None:
    """The core decides; asking about one option at a time tells which of them is wrong."""
    layers = {layer: options[layer] for layer in _LAYERS if layer in options}
    known = resolve(name, layers)
    for option, value in options.items():
        if option not in known:
            hint = nearest(option, [*known, *_OWN_KEYS])
            raise Mistake(f"unknown key for the stack {name}; {hint}", option)
        with under(option):
            resolve(name, layers | {option: value})


def unusable(given: Any, section: Mapping[str, Any]) -> list[str]:
    """Those of a `[stack]` table's options that this stack can't take."""
    try:
        name = _name(given)
    except Refused:  # reading the table will say so, and where
        return []
    usable: dict[str, Any] = {}
    refused = []
    order = [*_LAYERS, *(each for each in section if each not in (*_LAYERS, *_OWN_KEYS))]
    for option in filter(section.__contains__, order):
        try:
            resolve(name, usable | {option: section[option]})
            usable[option] = section[option]
        except Refused:
            refused.append(option)
    return refused
