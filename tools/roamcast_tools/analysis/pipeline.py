"""From runs to a report's folder."""

import json
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from pyspark.sql import SparkSession

from roamcast.errors import Refused
from roamcast_tools.analysis import report
from roamcast_tools.analysis.logs.ingest import ingest
from roamcast_tools.analysis.logs.runs import Run, find_runs
from roamcast_tools.analysis.metrics.flow import measure
from roamcast_tools.analysis.paper import Labels
from roamcast_tools.analysis.spark import LIGHT, session, tuned
from roamcast_tools.analysis.storage import is_uri, storage
from roamcast_tools.analysis.summary.anonymous import anonymized
from roamcast_tools.analysis.summary.energy import read_energy
from roamcast_tools.analysis.summary.findings import Findings, gather
from roamcast_tools.analysis.tables import Tables
from roamcast_tools.analysis.timing import trials
from roamcast_tools.analysis.timing.timeline import lay_out
from roamcast_tools.common.folder import claim

SUMMARY, MARKER = "summary.json", ".roamcast-report"
_OURS = (report.PAGE, SUMMARY, "tables", "by-run", "plots", "csv")

Progress = Callable[[str], None]


def analyze(
    paths: Sequence[str | Path],
    out: str | Path,
    master: str | None = None,
    progress: Progress = lambda message: None,
    *,
    trial: str | None = None,
    anonymize: bool = False,
    labels: Sequence[str] = (),
) -> list[Findings]:
    """Writes the report, replacing an earlier one in `out` only once the new one is complete."""
    # What can be refused without Spark is refused before it starts.
    Labels.read(labels)
    runs = [] if any(map(is_uri, paths)) else find_runs(paths)
    if is_uri(out) or anonymize:  # its lines name the logs
        descriptor, name = tempfile.mkstemp(prefix="roamcast-spark-", suffix=".log")
        os.close(descriptor)
        log = Path(name)
    else:
        log = Path(out, "spark.log")
    if not is_uri(out):
        claim(Path(out), MARKER, (*_OURS, "spark.log"))
    light = bool(runs) and sum(run.size for run in runs) < LIGHT
    with session(master, log, light, progress, any(map(is_uri, [*paths, out]))) as spark:
        draft = _Draft(spark, str(out))
        try:
            runs = runs or find_runs(paths)
            found = [draft.analyze(run, len(runs), trial, progress) for run in runs]
            if anonymize:
                found = [anonymized(each, number) for number, each in enumerate(found, 1)]
            draft.publish(found, labels, with_tables=not anonymize)
        finally:
            draft.discard()
    if log.parent != Path(out):
        log.unlink()
    return found


class _Draft:
    """The new report, while it is being made inside the folder of the old one."""

    def __init__(self, spark: SparkSession, out: str) -> None:
        self._spark, self._storage = spark, storage(out)
        self._out = self._storage.locate(out)
        self._folder = f"{self._out}/.draft"
        self._tables: list[tuple[Tables, str | None]] = []
        if not self._storage.exists(f"{self._out}/{MARKER}"):
            for name in filter(lambda name: self._storage.exists(f"{self._out}/{name}"), _OURS):
                raise Refused(f"{out}/{name} would be replaced: move it, or choose another --out")
            self._storage.write(f"{self._out}/{MARKER}", b"")
        self.discard()

    def analyze(self, run: Run, runs: int, trial: str | None, progress: Progress) -> Findings:
        """`runs` is the number in the report."""
        progress(f"analysing {run.name}: {len(run.logs):,} logs, {run.size / 1e6:,.1f} MB")
        place = report.place(run.name, runs)
        with tuned(self._spark, run.size) as tiny:
            step: Progress = (lambda message: None) if tiny else progress
            tables = Tables(self._spark, f"{self._folder}/{place}".rstrip("/"), tiny)
            plan = trials.read_plan(run)

            read = ingest(tables, run, f"{self._out}/{place}".rstrip("/"))
            if read.files_read < len(run.logs):
                progress(f"{read.files_read:,} of them are new since the last report")
            self._tables.append((tables, read.borrowed))

            step(f"aligning the clocks of {read.census.types.total():,} records")
            timeline = lay_out(run, read, plan, trial)

            step("measuring links and deliveries")
            measured = measure(tables, run, read, timeline, plan)

            step("summing up")
            findings = gather(run.name, read, timeline, plan, **measured)
            self._storage.remove(tables.scratch)
            return findings.with_energy(read_energy(run))

    def publish(self, found: Sequence[Findings], labels: Sequence[str], with_tables: bool) -> None:
        if not with_tables:
            self.discard()
        files = report.files(found)
        for run in found:
            summary = json.dumps(run.summary, indent=2) + "\n"
            files[report.place(run.name, len(found)) + SUMMARY] = summary
        encoded = {name: text.encode() for name, text in files.items()}
        for name, data in (encoded | report.for_a_paper(found, labels)).items():
            self._storage.write(f"{self._folder}/{name}", data)
        for tables, borrowed in self._tables:
            if borrowed and with_tables:
                self._storage.move(borrowed, f"{tables.folder}/records")
        for name in _OURS if with_tables else (*_OURS, "spark.log"):
            self._storage.remove(f"{self._out}/{name}")
            if self._storage.exists(f"{self._folder}/{name}"):
                self._storage.move(f"{self._folder}/{name}", f"{self._out}/{name}")

    def discard(self) -> None:
        self._storage.remove(self._folder)
