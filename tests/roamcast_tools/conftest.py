import pytest


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One Spark for all the tests: commands that run in this process find it and use it."""
    from roamcast_tools.analysis.spark import session

    with session("local[2]", tmp_path_factory.mktemp("spark") / "spark.log") as running:
        running.conf.set("spark.sql.shuffle.partitions", 1)  # for the tests' own small queries
        yield running
