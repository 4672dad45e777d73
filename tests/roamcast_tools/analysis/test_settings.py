"""What a site has configured comes before our settings."""

import json
import os
import subprocess
import sys

import pytest

from roamcast_tools.analysis.settings import Site, tuned


@pytest.fixture
def configure(tmp_path, monkeypatch):
    for name in ("SPARK_REMOTE", "MASTER", "PYSPARK_SUBMIT_ARGS", "SPARK_SUBMIT_OPTS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    return (tmp_path / "spark-defaults.conf").write_text


@pytest.mark.parametrize(
    ("defaults", "arguments", "master"),
    [
        ("# spark.master yarn", "", None),
        ("spark.master\tlocal[3] ", "", "local[3]"),
        ("spark.master = yarn", "--conf spark.master=local[4] pyspark-shell", "local[4]"),
        ("spark.master: yarn", "--master=local[5] pyspark-shell", "local[5]"),
    ],
)
def test_the_sites_master_is_found(configure, monkeypatch, defaults, arguments, master):
    configure(defaults)
    monkeypatch.setenv("PYSPARK_SUBMIT_ARGS", arguments)
    assert Site.read().master == master


def test_only_java_options_that_the_site_has_too_are_left_out(configure, monkeypatch):
    configure("# spark.driver.extraJavaOptions -XX:+UseG1GC")
    usual = set(Site.read().java_options(light=True).split())
    configure("spark.driver.extraJavaOptions -XX:+UseG1GC")
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Xms1g -XX:TieredStopAtLevel=4")
    assert usual - set(Site.read().java_options(light=True).split()) == {
        *("-XX:+UseSerialGC", "-Xms400m", "-XX:TieredStopAtLevel=1")
    }


@pytest.mark.slow
def test_a_query_setting_of_the_sites_is_not_tuned(spark):
    with tuned(spark, 10**10):
        assert spark.conf.get("spark.sql.shuffle.partitions") == "1"  # the fixture's
        assert spark.conf.get("spark.sql.autoBroadcastJoinThreshold") == "10m"


_ASKING = """
import json, pathlib
from roamcast_tools.analysis.spark import session

with session(None, pathlib.Path("spark.log")) as spark:
    java = spark._jvm.java.lang.management.ManagementFactory.getRuntimeMXBean()
    print(json.dumps([dict(spark.sparkContext.getConf().getAll()), str(java.getInputArguments())]))
"""


@pytest.mark.slow
def test_spark_starts_with_the_sites_settings_and_ours_for_the_rest(configure, tmp_path):
    theirs = {
        "spark.master": "local[1]",
        "spark.driver.memory": "700m",
        "spark.sql.codegen.cache.maxEntries": "7",
    }
    options = {"spark.driver.extraJavaOptions": "-XX:+UseG1GC -Dsite=ours"}
    configure("".join(f"{key} {value}\n" for key, value in (theirs | options).items()))
    done = subprocess.run(
        [sys.executable, "-c", _ASKING],
        cwd=tmp_path,
        env=os.environ | {"PYSPARK_SUBMIT_ARGS": "--conf spark.buffer.pageSize=2m pyspark-shell"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    settings, java = json.loads(done.stdout)
    expected = theirs | {"spark.buffer.pageSize": "2m", "spark.ui.enabled": "false"}
    assert {key: settings[key] for key in expected} == expected
    assert all(word in java for word in ("-Dsite=ours", "+UseG1GC", "-Xmx700m", "TieredStopAt"))
