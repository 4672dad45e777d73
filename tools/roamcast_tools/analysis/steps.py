"""Queries that take DataFrames and give one. They read no view, and leave none behind."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial, wraps
from typing import Any, ParamSpec

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import udf

from roamcast_tools.analysis.schemas import SCHEMAS, Columns, Row, Rows, as_arrow, casts, ddl
from roamcast_tools.analysis.threads import together

_Inputs = ParamSpec("_Inputs")
_MANY = 4  # queries, which are worth planning on two cores


def step(query: Callable[_Inputs, str]) -> Callable[_Inputs, DataFrame]:
    """Makes a function that gives SQL into one that gives its rows.

    The SQL reads the function's DataFrames, under the names of their parameters. A step that has
    the name of a table gives just that table's columns.
    """
    selected = ", ".join(casts(SCHEMAS[query.__name__])) if query.__name__ in SCHEMAS else "*"

    @wraps(query)
    def rows(*args: _Inputs.args, **kwargs: _Inputs.kwargs) -> DataFrame:
        given = dict(zip(inspect.signature(query).parameters, args, strict=False), **kwargs)
        return _sql(f"SELECT {selected} FROM ({query(*args, **kwargs)})", given)

    return rows


def collect(queries: Mapping[str, str], **frames: DataFrame | None) -> dict[str, Rows]:
    """The rows of several small aggregates, fetched together so that they share the cores."""
    names = list(queries)
    if len(names) < _MANY:
        return _fetch(queries, frames)
    halves = ({name: queries[name] for name in names[first::2]} for first in (0, 1))
    some, others = together(*(partial(_fetch, half, frames) for half in halves))
    return some | others


def _fetch(queries: Mapping[str, str], frames: Mapping[str, DataFrame | None]) -> dict[str, Rows]:
    tagged = " UNION ALL ".join(
        f"SELECT '{name}', to_json(struct(*), map('ignoreNullFields', 'false')) FROM ({query})"
        for name, query in queries.items()
    )
    results: dict[str, Rows] = {name: [] for name in queries}
    for name, row in _sql(tagged, frames).collect():
        results[name].append(json.loads(row))
    return results


def constant(rows: Iterable[Row], schema: Columns) -> DataFrame:
    """The driver's rows: the way for text from logs into a query."""
    return SparkSession.active().createDataFrame(as_arrow(rows, schema), ddl(schema)).coalesce(1)


def register(name: str, code: Callable[..., Any], result: str) -> None:
    # Our functions take one row at a time, so Arrow would only add pandas' start-up.
    SparkSession.active().udf.register(name, udf(code, result, useArrow=False).asNondeterministic())


def _sql(query: str, given: Mapping[str, Any]) -> DataFrame:
    words = set(re.findall(r"\w+", query))  # to bind a DataFrame takes as long as a small query
    frames = {k: each for k, each in given.items() if isinstance(each, DataFrame) and k in words}
    named = ", ".join(f"{name} AS (TABLE {{{name}}})" for name in frames)
    text = query.replace("{", "{{").replace("}", "}}")
    return SparkSession.active().sql(f"WITH {named} {text}", None, **frames)
