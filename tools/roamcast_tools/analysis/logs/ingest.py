"""Fills the tables `records`, `truth` and `gateway`, reading only logs that are new or changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sql

from roamcast.errors import Refused
from roamcast_gateway import database
from roamcast_host.jsonform import dumps
from roamcast_tools.analysis import storage
from roamcast_tools.analysis.logs import census, parsing, plain, reuse
from roamcast_tools.analysis.logs.census import Census
from roamcast_tools.analysis.logs.runs import GATEWAY, Run
from roamcast_tools.analysis.schemas import FOLDER, FRAME_COLUMNS, Row, columns
from roamcast_tools.analysis.steps import constant
from roamcast_tools.analysis.storage import File
from roamcast_tools.analysis.tables import Tables
from roamcast_tools.analysis.threads import together

_MANIFEST = "_files.json"


@dataclass(frozen=True)
class Ingested:
    records: DataFrame
    truth: DataFrame | None
    gateway: DataFrame
    census: Census
    files_read: int
    borrowed: str | None
    """The earlier report's `records`, if they serve unchanged and have yet to be moved."""


def ingest(tables: Tables, run: Run, earlier: str) -> Ingested:
    """`earlier` is where an earlier report on this run would be."""
    old = f"{earlier}/{FOLDER}/records"
    manifest = _manifest(earlier)
    known = {File(*file): uri for *file, uri in manifest.get("files", ())}
    fresh = [file for file in run.logs if file not in known]
    untouched = not fresh and len(known) == len(run.logs) and manifest["run"] == tables.run

    def logs() -> DataFrame:
        if untouched:
            return tables.open("records", old)
        return _store_records(tables, fresh, [known[f] for f in run.logs if f in known], old)

    if file := run.truth:
        records, truth = together(
            logs, lambda: tables.store("truth", parsing.truth_records(tables, file))
        )
    else:
        records, truth = logs(), None
    counted = census.take(run, records, truth)
    if not untouched and _has_repeats(counted.irregular(records)):
        records = _mark_repeats(tables)
        counted = census.take(run, records, truth)
    gateway = tables.put("gateway", _gateway_events(run))
    # Each file has the name that its rows have in `file`.
    files = [[*file, counted.uris.get(run.name_of(file))] for file in run.logs]
    reuse.leave(
        f"{tables.folder}/{_MANIFEST}",
        old if untouched else f"{tables.folder}/records",
        {"run": tables.run, "folder": run.folder, "files": files},
    )
    return Ingested(records, truth, gateway, counted, len(fresh), old if untouched else None)


def folder_read(report: str) -> str | None:
    """The folder of the logs whose records a run's report holds, if they can be used again."""
    return _manifest(report).get("folder")


def _manifest(report: str) -> Row:
    return reuse.find(f"{report}/{FOLDER}/{_MANIFEST}", f"{report}/{FOLDER}/records") or {}


def _store_records(
    tables: Tables, fresh: list[File], kept: list[str | None], old: str
) -> DataFrame:
    parts = []
    if fresh:
        near = list(filter(plain.can_read, fresh)) if tables.are_here else []
        if near:
            Path(folder := f"{tables.folder}/records").mkdir(parents=True)
            plain.store(near, folder, tables.run)
        if others := sorted(set(fresh) - set(near)):
            tables.store("records", parsing.frames(tables, others))
        unparsed = f"{tables.folder}/records/type={parsing.UNPARSED}"
        if tables.storage.exists(unparsed):
            tables.storage.move(unparsed, aside := f"{tables.scratch}/unparsed")
            lines = tables.open("records", aside)
            parts.append(parsing.node_records(lines).withColumn("repeats", sql.lit(None)))
    if kept:
        files = constant([{"file": uri} for uri in kept], columns("file string"))
        rows = tables.open("records", old).join(sql.broadcast(files), "file")
        # What a record repeated may have been in a file that has gone.
        restored = {"type": sql.coalesce("repeats", "type"), "repeats": sql.lit(None)}
        parts += _frames_and_others(rows.withColumns(restored))
    return tables.store("records", *parts)


def _frames_and_others(records: DataFrame) -> list[DataFrame]:
    frame = sql.col("type").isin("tx", "rx")
    return [records.where(frame).select(*FRAME_COLUMNS), records.where(~frame)]


def _has_repeats(records: DataFrame | None) -> bool:
    return bool(records and records.groupBy("node", "boot", "n").count().where("count > 1").head())


def _mark_repeats(tables: Tables) -> DataFrame:
    """Gives each record that was read before the type "repeated"."""
    tables.storage.move(f"{tables.folder}/records", unmarked := f"{tables.scratch}/unmarked")
    parts = _frames_and_others(tables.open("records", unmarked))
    return tables.store("records", *map(_marked, parts))


def _marked(records: DataFrame) -> DataFrame:
    restated = sql.expr("restated IS true" if "restated" in records.columns else "false")
    copies = Window.partitionBy("node", "boot", "n", "type").orderBy(restated, "file")
    skipped, again = sql.col("type") == "skipped", ~restated & (sql.row_number().over(copies) > 1)
    sound = records.where(~skipped).withColumn("repeats", sql.when(again, sql.col("type")))
    kind = sql.when(sql.col("repeats").isNull(), sql.col("type")).otherwise("repeated")
    return sound.withColumn("type", kind).unionByName(records.where(skipped))


def _gateway_events(run: Run) -> Iterator[Row]:
    """SQLite has one reader, so these pass through the driver, a part at a time."""
    for file in run.named(GATEWAY):
        with storage.storage(file.location).fetched(file.location) as path:
            try:
                with database.reading(path) as stored:
                    for event in database.in_time_order(stored):
                        yield {
                            "event": event.id,
                            "source": event.source,
                            "wall": event.time_ms,
                            "age": event.delay_ms,
                            "attrs": dumps(event.attrs),
                            "time_bound": event.time_bound,
                        }
            except Refused as error:
                raise Refused(f"{error}; move it away to analyse the logs without it") from None
