"""The types of options' values. A complaint goes on from the option's name: "--wait must be"."""

import errno
import math
import os
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path


def whole(least: float = -math.inf, most: float = math.inf) -> Callable[[str], float]:
    return _between(int, least, most, f" a whole number{_span(least, most)}")


def number(least: float = -math.inf, most: float = math.inf) -> Callable[[str], float]:
    return _between(float, least, most, _span(least, most) or " a number")


def positive(most: float) -> Callable[[str], float]:
    return _between(float, math.ulp(0), most, f" over 0 and up to {most:.15g}")


def _between(kind: type[float], least: float, most: float, wanted: str) -> Callable[[str], float]:
    def read(text: str) -> float:
        with suppress(ValueError):
            if least <= (value := kind(text)) <= most and abs(value) != math.inf:
                return value
        raise ArgumentTypeError(f"must be{wanted}, not {text!r}")

    return read


def place(text: str) -> str:
    """An unset shell variable must not stand for the current folder."""
    if not text:
        raise ArgumentTypeError("must not be empty")
    return text


def path(text: str) -> "Path":
    from pathlib import Path  # `pub` does without it

    try:
        os.stat(place(text))
    except OSError as error:  # The rest are for the command to judge, but this one breaks pathlib.
        if error.errno == errno.ELOOP:
            raise ArgumentTypeError(f"must not be a loop of links, as {text} is") from None
    return Path(text)


def names(text: str) -> list[str]:
    """Parted by commas or spaces, but a file's path may have spaces of its own."""
    parts = [part.strip() for part in text.split(",")]
    return [name for part in parts for name in ([part] if os.path.isfile(part) else part.split())]


def _span(least: float, most: float) -> str:
    if most == math.inf:
        return "" if least == -math.inf else f" from {least:.15g}"
    return f" from {least:.15g} to {most:.15g}"
