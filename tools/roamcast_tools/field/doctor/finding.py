from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """A `problem` keeps events from flowing; a `warning` may."""

    level: Literal["ok", "warning", "problem"]
    topic: str
    text: str
    fix: str | None = None
