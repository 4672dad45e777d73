"""The tables of a finished report, read without Spark."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow
import pyarrow.compute
import pyarrow.dataset

from roamcast.errors import Refused
from roamcast_tools.analysis.logs.runs import find_runs
from roamcast_tools.analysis.pipeline import MARKER, SUMMARY, Progress, analyze
from roamcast_tools.analysis.schemas import FOLDER, SCHEMAS, VERSION, Row, Rows, labels
from roamcast_tools.analysis.storage import is_uri
from roamcast_tools.analysis.summary.findings import SUMMARY_VERSION
from roamcast_tools.analysis.timing.clocks import Clock
from roamcast_tools.analysis.timing.trials import NO_TRIAL

_UPGRADE = "is of a newer Roamcast: upgrade, or analyse the logs again with this one"


class Finished:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if (folder / "by-run").is_dir():
            runs = sorted(path.name for path in (folder / "by-run").iterdir())
            raise Refused(f"{folder} holds several runs: name one, as {folder}/by-run/{runs[0]}")
        versions = [path.name[1:] for path in folder.glob("tables/v*")]
        if any(version.isdecimal() and int(version) > VERSION for version in versions):
            raise Refused(f"{folder} {_UPGRADE}")
        try:
            self.summary: Row = json.loads((folder / SUMMARY).read_bytes())
            if self.summary["v"] > SUMMARY_VERSION:
                raise Refused(f"{folder} {_UPGRADE}")
        except Refused:
            raise
        except (OSError, ValueError, TypeError, KeyError):
            raise Refused(f"{folder / SUMMARY} is missing or damaged: analyse again") from None
        if not (folder / FOLDER).is_dir():
            raise Refused(f"{folder} has no tables, as an anonymized report hasn't: name the logs")

    def rows(self, table: str, **equal: object) -> Rows:
        return [row for batch in self._batches(table, equal) for row in batch.to_pylist()]

    def records(self, kind: str, **equal: object) -> Rows:
        """Of the boots that are placed in time, with `t` on the run's clock."""
        return self._placed(self.rows(f"records/type={kind}", **equal))

    def frames(self, way: str, *events: str) -> Rows:
        """The `tx` or `rx` records that name any of these events, likewise."""
        found, compute = [], pyarrow.compute
        wanted = ["node", "boot", "t", "frame", "events"]
        for batch in self._batches(f"records/type={way}", {}, wanted):
            named = compute.is_in(compute.list_flatten(batch["events"]), pyarrow.array(events))
            rows = compute.unique(compute.list_parent_indices(batch["events"]).filter(named))
            found += batch.take(rows).to_pylist()
        return self._placed(found)

    @cached_property
    def boots(self) -> dict[tuple[int, str], Row]:
        return {(row["node"], row["boot"]): row for row in self.rows("boots")}

    def _placed(self, records: Rows) -> Rows:
        return [
            record | {"t": Clock(boot["offset"], boot["drift"]).common(record["t"]) // 1}
            for record in records
            if (boot := self.boots.get((record["node"], record["boot"])))
        ]

    def _batches(self, table: str, equal: Row, columns: list[str] | None = None) -> Iterator[Any]:
        path = self._folder / FOLDER / table
        if table.startswith("records/") and not path.exists():
            return
        condition = pyarrow.dataset.scalar(True)
        for name, value in equal.items():
            condition &= pyarrow.dataset.field(name) == value
        try:
            stored = pyarrow.dataset.dataset(path)
            added = labels(name) if (name := table.partition("/")[0]) in SCHEMAS else ()
            columns = columns or [each for each in stored.schema.names if each not in added]
            yield from stored.to_batches(columns=columns, filter=condition)
        except (OSError, pyarrow.ArrowException):
            raise Refused(f"{path} is missing or damaged: analyse again") from None


@contextmanager
def opened(
    run: str, master: str | None, trial: str | None, progress: Progress
) -> Iterator[Finished]:
    """`run` is a report's folder, or else logs, which are analysed first."""
    folder = Path(run)
    if (folder / MARKER).exists() or (folder / SUMMARY).exists():
        finished = Finished(folder)
        held = finished.summary["trial"]
        if trial and trial not in ((str(held["id"]), held["name"]) if held else (NO_TRIAL,)):
            raise Refused(f"{run} is not a report of trial {trial!r}: name the logs instead")
        yield finished
        return
    if not is_uri(run) and len(runs := find_runs([run])) > 1:
        raise Refused(f"{run} holds {len(runs)} runs: name one, such as {runs[0].folder}")
    progress("to save this wait next time, name the folder of a report from `roamcast analyze`")
    with TemporaryDirectory(prefix="roamcast-") as report:
        analyze([run], report, master, progress, trial=trial)
        yield Finished(Path(report))
