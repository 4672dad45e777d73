"""Runs the tasks that have no result yet, and saves each result as soon as it arrives."""

import json
import pickle
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession, is_remote
from pyspark.sql.functions import udf

from roamcast.errors import Refused
from roamcast_tools.analysis.spark import session
from roamcast_tools.observe.observer import RESULT_VERSION
from roamcast_tools.study.sweep.grid import Grid, Point
from roamcast_tools.study.sweep.task import Task

RESULTS = "results"
_MOST_AT_ONCE = 256

Result = dict[str, Any]


def complete(
    grid: Grid, out: Path, master: str | None, progress: Callable[[str], None]
) -> dict[Point, list[Result]]:
    """Each point's results, in order of seed. Spark starts only if some are missing."""
    folder = out / RESULTS
    folder.mkdir(exist_ok=True)
    tasks = [task for seeds in grid.tasks.values() for task in seeds]
    results = {task: result for task in tasks if (result := _recall(folder, task))}
    missing = [task for task in tasks if task not in results]
    progress(f"{len(tasks):,} runs, of which {len(results):,} were already done")
    if missing:
        with (
            session(master, out / "spark.log") as spark,
            closing(_run(spark, missing, grid.files)) as finished,
        ):
            for task, result in finished:
                _save(folder, task, result)
                results[task] = result
                progress(f"{len(results):,} of {len(tasks):,}: {' '.join(task.overrides)}")
    return {point: [results[task] for task in seeds] for point, seeds in grid.tasks.items()}


def _run(
    spark: SparkSession, tasks: Sequence[Task], files: Mapping[str, bytes]
) -> Generator[tuple[Task, Result], None, None]:
    """A job for each task, since Spark hands back a job's results only once it has them all."""
    shipped = None if is_remote() else spark.sparkContext.broadcast(files)
    inline = {} if shipped else files  # Spark Connect has neither broadcasts nor RDDs

    def attempt(task: Task) -> Result | Refused:
        try:
            return task.run(shipped.value if shipped else inline)
        except Refused as error:  # returned, because Spark would retry and then wrap it
            return error

    def submit(task: Task) -> tuple[Task, Result]:
        if shipped:
            [outcome] = spark.sparkContext.parallelize([task], 1).map(attempt).collect()
        else:
            pickled = udf(lambda: pickle.dumps(attempt(task)), "binary", useArrow=False)
            outcome = pickle.loads(spark.range(0, 1, 1, 1).select(pickled()).collect()[0][0])
        if isinstance(outcome, Refused):
            raise outcome
        return task, outcome

    pool = ThreadPoolExecutor(_MOST_AT_ONCE)
    try:
        for future in as_completed([pool.submit(submit, task) for task in tasks]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        if shipped:
            spark.sparkContext.cancelAllJobs()
        else:
            spark.interruptAll()


def _recall(folder: Path, task: Task) -> Result | None:
    try:
        result = json.loads((folder / f"{task.id}.json").read_bytes())
    except (FileNotFoundError, ValueError):  # never run, or cut off as it was written
        return None
    return result if isinstance(result, dict) and result.get("v") == RESULT_VERSION else None


def _save(folder: Path, task: Task, result: Result) -> None:
    text = json.dumps(result | {"overrides": task.overrides}, indent=2)
    (folder / f"{task.id}.json").write_text(text + "\n", encoding="utf-8")
