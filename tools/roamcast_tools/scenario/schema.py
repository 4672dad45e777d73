"""Reads TOML tables into dataclasses whose fields say what they accept.

    class Line(Section):
        spacing: float = key(number(0, 1000), 100)

A check takes a value and returns it cleaned, or raises `Mistake`.
"""

import dataclasses
import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar, dataclass_transform

from roamcast.errors import Refused
from roamcast_tools.traces.source import quoted

T = TypeVar("T")
Check = Callable[[Any], T]
Span = tuple[float, float]
Place = tuple[str | int, ...]


class Mistake(Refused):
    """Something wrong in a scenario, and the keys that lead to it."""

    def __init__(self, cause: str, *place: str | int) -> None:
        super().__init__(cause)
        self.place: Place = place


@contextmanager
def under(*place: str | int) -> Iterator[None]:
    """Says where any refusal from the block belongs."""
    try:
        yield
    except Mistake as mistake:
        raise Mistake(str(mistake), *place, *mistake.place) from None
    except Refused as refusal:
        raise Mistake(str(refusal), *place) from None


def key(check: Check[Any], default: Any = dataclasses.MISSING) -> Any:
    """A dataclass field that a scenario sets. Without a default it is required."""
    if default is dataclasses.MISSING:
        return dataclasses.field(metadata={"check": check})
    return dataclasses.field(default_factory=lambda: default, metadata={"check": check})


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Section:
    """A table of a scenario. Each subclass is a frozen dataclass, whose fields are its keys."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, frozen=True, kw_only=True)


def keys_of(kind: Any) -> dict[str, "dataclasses.Field[Any]"]:
    return {field.name: field for field in dataclasses.fields(kind)}


def nearest(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    if close := difflib.get_close_matches(word.lower()[:100], choices, 1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(choices)}" if choices else "there are none"


def lowered(value: Any) -> dict[str, Any]:
    """A table with its keys in lower case."""
    result = {}
    for name, item in mapping(value).items():
        if name.lower() in result:
            raise Mistake("is given twice", name)
        result[name.lower()] = item
    return result


def mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Mistake(f"must be a table, not {quoted(value)}")
    return value


def table(kind: type[T]) -> Check[T]:
    def check(value: Any) -> T:
        fields, given = keys_of(kind), lowered(value)
        for name in given:
            if name not in fields:
                raise Mistake(f"unknown key; {nearest(name, fields)}", name)
        values = {}
        for name, field in fields.items():
            if name in given:
                with under(name):
                    values[name] = field.metadata["check"](given[name])
            elif field.default_factory is dataclasses.MISSING:
                raise Mistake("is missing", name)
        return kind(**values)

    return check


def one_of(selector: str, kinds: Mapping[str, type[T]]) -> Check[T]:
    """A table whose `selector` key says which of several kinds it is."""

    def check(value: Any) -> T:
        given = lowered(value)
        if selector not in given:
            for typo in difflib.get_close_matches(selector, given, 1, cutoff=0.75):
                raise Mistake(f"unknown key; did you mean {selector!r}?", typo)
            raise Mistake(f"is missing; choose from {', '.join(kinds)}", selector)
        with under(selector):
            kind = kinds[choice(*kinds)(given.pop(selector))]
        return table(kind)(given)

    return check


def named(check: Check[T]) -> Check[dict[str, T]]:
    """A table whose keys are the user's own names."""
    return lambda value: {name: _at(name, check, item) for name, item in mapping(value).items()}


def listed(check: Check[T], at_least: int = 0) -> Check[tuple[T, ...]]:
    def check_all(value: Any) -> tuple[T, ...]:
        if not isinstance(value, list) or len(value) < at_least:
            raise Mistake(
                f"must be a list{' with something in it' * at_least}, not {quoted(value)}"
            )
        return tuple(_at(index, check, item) for index, item in enumerate(value))

    return check_all


def _at(place: str | int, check: Check[T], value: Any) -> T:
    with under(place):
        return check(value)


def number(low: float, high: float) -> Check[float]:
    def check(value: Any) -> float:
        if type(value) not in (int, float) or not low <= value <= high:
            raise Mistake(f"must be a number from {low:,} to {high:,}, not {quoted(value)}")
        return float(value)

    return check


def whole(low: int, high: int) -> Check[int]:
    def check(value: Any) -> int:
        if type(value) not in (int, float) or not low <= value <= high or value % 1:
            raise Mistake(f"must be a whole number from {low:,} to {high:,}, not {quoted(value)}")
        return int(value)

    return check


def pair(check: Check[T]) -> Check[tuple[T, T]]:
    """Two values, or one that stands for both."""

    def check_both(value: Any) -> tuple[T, T]:
        values = value if isinstance(value, list) else [value, value]
        if len(values) != 2:
            raise Mistake(f"must be one number or a list of two, not {quoted(value)}")
        return check(values[0]), check(values[1])

    return check_both


def span(check: Check[float]) -> Check[Span]:
    def check_order(value: Any) -> Span:
        low, high = pair(check)(value)
        if low > high:
            raise Mistake(f"must be [lowest, highest], not {quoted(value)}")
        return low, high

    return check_order


def flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise Mistake(f"must be true or false, not {quoted(value)}")
    return value


def text(value: Any) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise Mistake(f"must be text in quotes, not {quoted(value)}")
    return value


def choice(*choices: str) -> Check[str]:
    def check(value: Any) -> str:
        if text(value).lower() not in choices:
            raise Mistake(f"{quoted(value)} is not known; {nearest(value, choices)}")
        return text(value).lower()

    return check
