"""Counts and lists, as a sentence has them."""

from collections.abc import Sequence


def count(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'s' * (value != 1)}"


def named(noun: str, names: Sequence[object], most: int = 20) -> str:
    """As in "nodes 1, 2 and 5 more"."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return f"{noun}{'s' * (len(names) != 1)} {', '.join(map(str, names[:most]))}{more}"
