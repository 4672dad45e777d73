"""A step works alone, on whatever DataFrames it is given."""

import pytest
from pyspark.errors import AnalysisException

from roamcast.errors import Refused
from roamcast_tools.analysis.metrics import links
from roamcast_tools.analysis.schemas import SCHEMAS, ddl
from roamcast_tools.analysis.steps import step
from roamcast_tools.analysis.threads import together

pytestmark = pytest.mark.slow

BOOT = {"node": 1, "boot": "b"}


@pytest.fixture
def table(spark):
    return lambda name, rows: spark.createDataFrame(rows, ddl(SCHEMAS[name]))


@pytest.fixture
def repairs(table):
    """Given node 1's records, as its link to node 2 breaks at 5 s."""

    def found(*records):
        rows = links.repairs(
            records=table("records", [BOOT | {"n": n} | row for n, row in enumerate(records)]),
            boots=table("boots", [BOOT | {"offset": 0.0, "drift": 0.0}]),
            contacts=table("contacts", [{"a": 1, "b": 2, "start": 0, "stop": 5000}]),
        )
        assert rows.columns == list(SCHEMAS["repairs"])
        return [(row.peer, row.broken, row.repaired) for row in rows.collect()]

    return found


def route(t, peer):
    return {"type": "route", "t": t, "to": "s", "peer": peer}


def test_a_step_neither_reads_nor_changes_a_notebooks_views(spark, repairs):
    spark.range(3).createTempView("contacts")
    try:
        assert repairs(route(1000, 2), route(6000, None), route(7000, 3)) == [(2, 5000, 7000)]
        assert [view.name for view in spark.catalog.listTables()] == ["contacts"]
        assert spark.table("contacts").count() == 3
    finally:
        spark.catalog.dropTempView("contacts")


def test_a_step_sees_only_its_inputs_and_braces_are_plain_text(spark):
    @step
    def copied(given, name):
        return f"SELECT id, '{{given}}' AS text FROM {name}"

    assert copied(spark.range(1), "given").collect() == [(0, "{given}")]
    with pytest.raises(AnalysisException, match="`boots`"):
        copied(spark.range(1), "boots")


def test_a_route_ends_with_its_stack_and_no_later_phase_repairs_it(repairs):
    flood, adaptive = ({"type": "stack", "t": t} for t in (4000, 60_000))
    assert repairs(route(1000, 2), flood, adaptive, route(61_000, 3)) == []


def test_a_failure_ends_the_query_beside_it(spark):
    def fail():
        raise Refused("at once")

    with pytest.raises(Refused, match="at once"):  # or else the test runs out of time
        together(spark.range(0, 10**15, 1, 1).where("hash(id) = hash(-id)").count, fail)
