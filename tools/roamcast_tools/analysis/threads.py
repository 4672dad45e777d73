"""Queries that don't depend on each other, side by side.

Spark plans a query on one core, which is most of a small run's time, and the last tasks of a large
query leave cores idle too.
"""

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar
from uuid import uuid4

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession, is_remote

_Result = TypeVar("_Result")


def together(*works: Callable[[], _Result]) -> list[_Result]:
    """Their results. A failure or Ctrl-C ends them all, so that none writes afterwards."""
    spark, tag = SparkSession.active(), f"roamcast-{uuid4()}"
    with ThreadPoolExecutor(len(works), initializer=_enter, initargs=(spark, tag)) as pool:
        futures = [pool.submit(work) for work in works]
        try:
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]
        finally:
            while wait(futures, 0.1).not_done:
                _cancel(spark, tag)


def _enter(spark: Any, tag: str) -> None:
    if is_remote():
        spark.addTag(tag)
    else:
        spark._jvm.org.apache.spark.sql.classic.SparkSession.setActiveSession(spark._jsparkSession)
        spark.sparkContext.addJobTag(tag)


def _cancel(spark: SparkSession, tag: str) -> None:
    with suppress(Py4JError, PySparkException, ConnectionError):  # the first error says why
        if is_remote():
            spark.interruptTag(tag)
        else:
            spark.sparkContext.cancelJobsWithTag(tag)
