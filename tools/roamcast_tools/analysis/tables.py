"""The Parquet tables of one run."""

import io
import re
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import count, islice
from typing import Any

import pyarrow.parquet
from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as sql

from roamcast_tools.analysis.schemas import (
    FOLDER,
    PHASED,
    SCHEMAS,
    Row,
    as_arrow,
    casts,
    ddl,
    labels,
)
from roamcast_tools.analysis.spark import is_here
from roamcast_tools.analysis.steps import constant
from roamcast_tools.analysis.storage import File, as_uri, is_uri, storage

_PART_ROWS = 100_000


class Tables:
    """Whatever stores rows gives them back as read from there, so they are worked out once."""

    def __init__(self, spark: SparkSession, report: str, tiny: bool = False, run: str = "") -> None:
        """`tiny` tables are each one partition, so that no query of them needs a shuffle."""
        self._spark, self._tiny, self.storage = spark, tiny, storage(report)
        self.folder = f"{self.storage.locate(report)}/{FOLDER}"
        self.scratch = f"{self.storage.locate(report)}/scratch"
        self.written: dict[str, DataFrame] = {}
        self.run = run
        self.phases: Sequence[Any] = ()
        """The timeline's, by which rows are labelled once they are known."""

    @property
    def are_here(self) -> bool:
        """Whether both they and Spark are on this machine alone."""
        return is_here(self._spark) and not is_uri(self.folder)

    def files(
        self, files: Sequence[File], form: str, columns: str | None, **options: str
    ) -> DataFrame:
        """Reads files as they are named, so that a folder may be called `run[1]`."""
        # Given a list, Spark reads all of it once more for each path that looks like a pattern.
        batches: dict[str, list[str]] = {}
        for path in (as_uri(file.location) for file in files):
            batches.setdefault(path if re.search(r"[][{}*?\\]", path) else "", []).append(path)
        parts = (
            self._reader()
            .options(**options)
            .load(batch, form, columns)
            .selectExpr("_metadata.file_path AS file", "*")
            for batch in batches.values()
        )
        return self._gathered(reduce(lambda some, more: some.union(more), parts))

    def store(self, name: str, *parts: DataFrame) -> DataFrame:
        """Adds a step's rows to its table, or raw records, which may lack some columns."""
        schema = SCHEMAS[name]
        # Nearly every query of the raw records wants one type of them.
        by = "type" if "type" in schema else None
        for rows in parts:
            if by:
                held = set(rows.columns)
                rows = rows.selectExpr(*casts({k: schema[k] for k in schema if k in held}))
            self._labelled(name, rows).write.parquet(as_uri(f"{self.folder}/{name}"), "append", by)
        self.written[name] = self.open(name)
        return self.written[name]

    def put(self, name: str, rows: Iterable[Row] = ()) -> DataFrame:
        """Stores rows that the driver has, which takes no job."""
        rows = iter(rows)
        for number in count():
            part, data = list(islice(rows, _PART_ROWS)), io.BytesIO()
            labelled = (row | {"run": self.run} for row in part)
            pyarrow.parquet.write_table(as_arrow(labelled, SCHEMAS[name] | labels(name)), data)
            self.storage.write(f"{self.folder}/{name}/part-{number:05}.parquet", data.getvalue())
            if len(part) < _PART_ROWS:
                break
        # A constant spares a scan in each query, and prunes those of an empty table.
        self.written[name] = self.open(name) if number else constant(part, SCHEMAS[name])
        return self.written[name]

    def open(self, name: str, path: str | None = None) -> DataFrame:
        """With the columns that steps expect, and so without the labels."""
        path = path or f"{self.folder}/{name}"
        return self._gathered(self._reader().schema(ddl(SCHEMAS[name])).parquet(as_uri(path)))

    def checkpoint(self, name: str, rows: DataFrame) -> DataFrame:
        """For rows that several steps read, and that are no part of the report."""
        path = as_uri(f"{self.scratch}/{name}")
        rows.write.parquet(path)
        return self._gathered(self._reader().schema(rows.schema).parquet(path))

    def _labelled(self, name: str, rows: DataFrame) -> DataFrame:
        values = {"run": sql.lit(self.run)}
        if by := PHASED.get(name):
            spans = (
                f"WHEN {by} >= {p.start} AND {by} < {p.end} THEN {p.phase}" for p in self.phases
            )
            values["phase"] = sql.expr(by if by == "phase" else f"CASE {' '.join(spans)} END")
            values["stack"] = self._stack(values["phase"])
        return rows.withColumns({label: values[label] for label in labels(name)})

    def _stack(self, phase: Column) -> Column:
        """A stack's name is text from the logs, so it enters the query as a literal."""
        stack = sql.lit(None).cast("string")
        for name in dict.fromkeys(each.stack for each in self.phases):
            numbers = [each.phase for each in self.phases if each.stack == name]
            stack = sql.when(phase.isin(numbers), name).otherwise(stack)
        return stack

    def _gathered(self, rows: DataFrame) -> DataFrame:
        return rows.coalesce(1) if self._tiny else rows

    def _reader(self) -> DataFrameReader:
        return self._spark.read.option("__globPaths__", "false")
