"""Counts, lists and shares, as a sentence has them."""

from collections.abc import Sequence

UNKNOWN = "n/a"


def count(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'s' * (value != 1)}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def named(noun: str, names: Sequence[object], most: int = 20) -> str:
    """As in "nodes 1, 2 and 5 more"."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return f"{noun}{'s' * (len(names) != 1)} {', '.join(map(str, names[:most]))}{more}"


def percent(share: float | None) -> str:
    """One in ten thousand must not read as none, nor the rest as all."""
    if share is None:
        return UNKNOWN
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"
