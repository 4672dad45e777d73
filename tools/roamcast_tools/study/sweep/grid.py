"""Turns `--vary` and `--seeds` into tasks, refusing any point that would not run."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from roamcast.errors import Refused
from roamcast_tools.analysis.spark import shipped_code
from roamcast_tools.scenario import Scenario, build, load
from roamcast_tools.scenario.values import located
from roamcast_tools.study.sweep.task import Task, digest

MAX_RUNS = 100_000

Point = tuple[str, ...]
"""One value for each varied key, as the user spelled it."""


@dataclass(frozen=True)
class Grid:
    keys: list[str]
    tasks: dict[Point, list[Task]]
    files: dict[str, bytes]


def lay_out(scenario: str, vary: Sequence[str], seeds: int, fixed: Sequence[str] = ()) -> Grid:
    """Seeds count up from the scenario's, and are the same at every point."""
    axes = _axes(vary, fixed)
    if seeds < 1:
        raise Refused(f"--seeds is how many runs to make of each point: at least 1, not {seeds}")
    runs = seeds * math.prod(map(len, axes.values()))
    if runs > MAX_RUNS:
        raise Refused(f"the grid has {runs:,} runs, and the limit is {MAX_RUNS:,}")
    code = digest(repr(shipped_code()).encode())
    cache = _FileCache()
    tasks = {}
    for point in product(*axes.values()):
        varied = [f"{key}={value}" for key, value in zip(axes, point, strict=True)]
        checked = _check(scenario, fixed, varied)
        main = cache.add(checked.path)
        named = tuple((key, tuple(map(cache.add, paths))) for key, paths in _files(checked))
        tasks[point] = [
            Task(code, main, (*fixed, *varied, f"seed={seed}"), named)
            for seed in range(checked.settings.seed, checked.settings.seed + seeds)
        ]
    return Grid(list(axes), tasks, cache.files)


class _FileCache:
    """Each file is read once, so editing it during a sweep changes nothing."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self._names: dict[Path, str] = {}

    def add(self, path: Path) -> str:
        if path not in self._names:
            content = path.read_bytes()
            self._names[path] = f"{digest(content)}/{path.name}"
            self.files[self._names[path]] = content
        return self._names[path]


def _axes(vary: Sequence[str], fixed: Sequence[str]) -> dict[str, list[str]]:
    taken = {assignment.partition("=")[0].strip().lower() for assignment in fixed}
    axes = {}
    for assignment in vary:
        key, _, listed = (part.strip() for part in assignment.partition("="))
        values = _split(listed)
        if not key or not all(values):
            raise Refused(f"--vary takes KEY=A,B,C, as in radio.loss=0,0.1,0.2, not {assignment!r}")
        if key.lower() == "seed":
            raise Refused("--vary seed: use --seeds N, with --set seed=FIRST to choose the first")
        if key.lower() in taken:
            raise Refused(f"--vary {key}: that key is already set or varied")
        if len(set(values)) < len(values):
            raise Refused(f"--vary {key}: a value is listed twice")
        taken.add(key.lower())
        axes[key] = values
    return axes


def _split(listed: str) -> list[str]:
    """Splits at commas, except those in brackets or quotes: `[1,2],[5,10]` is two values."""
    values, depth = [""], 0
    for token in re.findall(r"""'[^']*'|"(?:[^"\\]|\\.)*"|.""", listed, re.DOTALL):
        depth += (token in ("[", "{", "(")) - (token in ("]", "}", ")"))
        if token == "," and not depth:
            values.append("")
        else:
            values[-1] += token
    return [value.strip() for value in values]


def _check(scenario: str, fixed: Sequence[str], varied: Sequence[str]) -> Scenario:
    try:
        loaded = load(scenario, [*fixed, *varied])
        build(loaded)
    except Refused as error:
        raise Refused(f"at {' '.join(varied)}: {error}" if varied else str(error)) from None
    return loaded


def _files(scenario: Scenario) -> Iterator[tuple[str, list[Path]]]:
    """The files that a scenario names, by key."""
    if scenario.settings.stack.file:
        yield "stack.name", [scenario.settings.stack.file]
    for section in ("topology", "workload", "relays"):
        if named := getattr(getattr(scenario.settings, section), "file", ()):
            names = [named] if isinstance(named, str) else named
            yield f"{section}.file", [located(name, scenario.path.parent) for name in names]
