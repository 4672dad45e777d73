"""From runs to a report's folder."""

import json
import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from uuid import uuid4

from pyspark.sql import SparkSession

from roamcast.errors import Refused
from roamcast_tools.analysis import report
from roamcast_tools.analysis.logs import reuse
from roamcast_tools.analysis.logs.ingest import folder_read, ingest
from roamcast_tools.analysis.logs.runs import Run, find_runs
from roamcast_tools.analysis.metrics.flow import measure
from roamcast_tools.analysis.paper import Labels
from roamcast_tools.analysis.schemas import FOLDER
from roamcast_tools.analysis.settings import LIGHT, tuned
from roamcast_tools.analysis.spark import is_here, session, unseen
from roamcast_tools.analysis.storage import is_uri, on_this_machine, storage
from roamcast_tools.analysis.summary import saved
from roamcast_tools.analysis.summary.anonymous import anonymized
from roamcast_tools.analysis.summary.energy import read_energy
from roamcast_tools.analysis.summary.findings import SUMMARY_VERSION, Findings, gather
from roamcast_tools.analysis.summary.pools import study
from roamcast_tools.analysis.tables import Tables
from roamcast_tools.analysis.timing import trials
from roamcast_tools.analysis.timing.timeline import lay_out
from roamcast_tools.common.folder import claim

SUMMARY, MARKER = "summary.json", ".roamcast-report"
_OURS = (report.PAGE, SUMMARY, "tables", report.BY_RUN, "plots", "csv")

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
    with ExitStack() as stack:
        start = partial(session, master, log, progress=progress)
        # Hadoop is needed even to list a URI.
        uris = any(map(is_uri, [*paths, out]))
        light = bool(runs) and sum(run.size for run in runs) < LIGHT
        spark = stack.enter_context(start(light, uris=True)) if uris else None
        runs = runs or find_runs(paths)
        draft = _Draft(str(out), runs, trial)
        try:
            if new := draft.recall(progress):
                spark = spark or stack.enter_context(start(sum(run.size for run in new) < LIGHT))
                draft.check_shared(spark, new)
                for run in new:
                    draft.analyze(spark, run, progress)
            found = [draft.found[run.name].with_energy(read_energy(run)) for run in runs]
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

    def __init__(self, out: str, runs: Sequence[Run], trial: str | None) -> None:
        self._storage, self._runs, self._trial = storage(out), runs, trial
        self._out = self._storage.locate(out)
        self._folder = f"{self._out}/.draft"
        self.found: dict[str, Findings] = {}
        self._borrowed: dict[str, str] = {}
        """What of the old report serves unchanged, and where it goes once the new is complete."""
        self._analysed: list[Run] = []
        if not self._storage.exists(f"{self._out}/{MARKER}"):
            for name in filter(lambda name: self._storage.exists(f"{self._out}/{name}"), _OURS):
                raise Refused(f"{out}/{name} would be replaced: move it, or choose another --out")
            self._storage.write(f"{self._out}/{MARKER}", b"")
        self.discard()
        reports = [self._out, *self._storage.children(f"{self._out}/{report.BY_RUN}")]
        self._reports = {folder_read(each): each for each in reports}

    def recall(self, progress: Progress) -> list[Run]:
        """Takes over each run that hasn't changed since the old report, and gives the others."""
        for run in self._runs:
            if findings := saved.recall(self._earlier(run), run, self._trial):
                progress(f"{run.name} is as in the last report")
                self.found[run.name] = findings
                self._borrowed[f"{self._earlier(run)}/{FOLDER}"] = f"{self._place(run)}/{FOLDER}"
        return [run for run in self._runs if run.name not in self.found]

    def check_shared(self, spark: SparkSession, runs: Sequence[Run]) -> None:
        """An executor elsewhere would write its part of a table to its own disk, without a word."""
        if is_here(spark):
            return
        self._storage.write(probe := f"{self._folder}/{uuid4()}", b"")
        folders = {probe: self._out} | {run.logs[0].location: run.folder for run in runs}
        paths = {path: name for at, name in folders.items() if (path := on_this_machine(at))}
        if paths and (lacking := unseen(spark, list(paths))):
            raise Refused(
                f"Spark's executors can't see {min(paths[path] for path in lacking)}: use a folder "
                "that they share with this machine, or a URI such as s3a:// or hdfs://"
            )

    def analyze(self, spark: SparkSession, run: Run, progress: Progress) -> None:
        progress(f"analysing {run.name}: {len(run.logs):,} logs, {run.size / 1e6:,.1f} MB")
        with tuned(spark, run.size) as tiny:
            step: Progress = (lambda message: None) if tiny else progress
            tables = Tables(spark, self._place(run), tiny, run.name)
            plan = trials.read_plan(run)

            read = ingest(tables, run, self._earlier(run))
            if read.files_read < len(run.logs):
                progress(f"{read.files_read:,} of them are new since the last report")
            if read.borrowed:
                self._borrowed[read.borrowed] = f"{tables.folder}/records"

            step(f"aligning the clocks of {read.census.types.total():,} records")
            timeline = lay_out(run, read, plan, self._trial)

            step("measuring links and deliveries")
            measured = measure(tables, run, read, timeline, plan)

            step("summing up")
            self.found[run.name] = gather(run.name, read, timeline, plan, **measured)
            self._analysed.append(run)
            self._storage.remove(tables.scratch)

    def publish(self, found: Sequence[Findings], labels: Sequence[str], with_tables: bool) -> None:
        if not with_tables:
            self.discard()
        summaries = {report.place(run.name, len(found)): run.summary for run in found}
        if len(found) > 1:
            pools = [pool.summary for pool in study(found).pools]
            summaries[""] = {"v": SUMMARY_VERSION, "runs": [r.name for r in found], "pools": pools}
        files = report.files(found)
        files |= {at + SUMMARY: json.dumps(each, indent=2) + "\n" for at, each in summaries.items()}
        encoded = {name: text.encode() for name, text in files.items()}
        for name, data in (encoded | report.for_a_paper(found, labels)).items():
            self._storage.write(f"{self._folder}/{name}", data)
        if with_tables:
            self._complete_tables(found)
        for name in _OURS if with_tables else (*_OURS, "spark.log"):
            self._storage.remove(f"{self._out}/{name}")
            if self._storage.exists(f"{self._folder}/{name}"):
                self._storage.move(f"{self._folder}/{name}", f"{self._out}/{name}")

    def _complete_tables(self, found: Sequence[Findings]) -> None:
        for old, new in self._borrowed.items():
            self._storage.move(old, new)
        for run in self._analysed:
            saved.save(self._place(run), run, self._trial, self.found[run.name])
        # Each row names its run, so the files of all runs in one folder are one table.
        copies = study(found).copies
        for number, run in enumerate(self._runs if len(self._runs) > 1 else (), 1):
            own = f"{self._place(run)}/{FOLDER}"
            for part in reuse.parts(own) if run.name not in copies else ():
                table, name = part.rsplit("/", 1)
                shared = f"{self._folder}/{FOLDER}/{table}/run-{number}-{name}"
                self._storage.copy(f"{own}/{part}", shared)

    def discard(self) -> None:
        self._storage.remove(self._folder)

    def _place(self, run: Run) -> str:
        return f"{self._folder}/{report.place(run.name, len(self._runs))}".rstrip("/")

    def _earlier(self, run: Run) -> str:
        """Its part of the old report, which was elsewhere if it was the only run then."""
        return self._reports.get(run.folder, self._out)
