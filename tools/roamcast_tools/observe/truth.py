"""The facts that an observer keeps, and the file that they go to."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

VERSION = 1
FILE_NAME = "truth.jsonl"


@dataclass(frozen=True)
class Run:
    """Times are milliseconds on the run's clock; the measured period is from start to stop."""

    scenario: str
    stack: str
    seed: int
    mode: Literal["sim", "emulate"]
    start: int
    stop: int
    end: int


@dataclass
class Boot:
    node: int
    boot: str
    start: int
    stop: int
    crashed: bool
    offset: float
    drift: float


@dataclass
class Subscription:
    node: int
    boot: str
    sub: int
    name: str
    start: int
    stop: int


@dataclass(frozen=True)
class Publish:
    node: int
    boot: str
    event: str
    t: int
    flow: str = ""
    urgent: bool = False
    expires: int = 0
    latest: str = ""

    def record(self) -> dict[str, Any]:
        """Without the optional fields that are not set."""
        always = ("node", "boot", "event", "t")
        return {name: value for name, value in vars(self).items() if value or name in always}


@dataclass
class Link:
    a: int
    b: int
    start: int
    stop: int


@dataclass
class Frames:
    node: int
    boot: str
    link: int
    name: str
    bitrate: float | None
    first: int | None = None
    last: int | None = None


class TruthFile:
    """Appends records to a run's truth, or discards them for a run without a folder."""

    def __init__(self, out: Path | None) -> None:
        self._file = None if out is None else (out / FILE_NAME).open("w", encoding="utf-8")

    def write(self, kind: str, fields: dict[str, Any]) -> None:
        if self._file:
            record = {"v": VERSION, "type": f"truth.{kind}", **fields}
            self._file.write(json.dumps(record, separators=(",", ":")) + "\n")

    def close(self) -> None:
        if self._file:
            self._file.close()
