import os
import subprocess
import sys
from pathlib import Path

import pytest

from nodes import refusal, roamcast
from roamcast.errors import Refused
from roamcast_tools.analysis.spark import check_java, session


@pytest.fixture
def java(tmp_path, monkeypatch):
    """Makes a `java` that says the given line, and hides the real one."""
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(says):
        (tmp_path / "java").write_text(f"#!/bin/sh\necho '{says}' >&2\n")
        (tmp_path / "java").chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("says", "message"),
    [
        (None, "none on the PATH: install Java 17 or newer"),
        ('java version "1.8.0_392"', "is Java 8, too old"),
        ('openjdk version "11.0.21" 2023-10-17', "is Java 11, too old"),
        ("Segmentation fault", "doesn't report its version"),
    ],
)
def test_an_unusable_java_is_refused_with_advice(java, says, message):
    if says:
        java(says)
    with pytest.raises(Refused, match=message):
        check_java()


def test_java_home_comes_before_the_path_as_it_does_for_spark(java, monkeypatch):
    java('openjdk version "21" 2023-09-19')
    check_java()
    monkeypatch.setenv("JAVA_HOME", "/nowhere")
    with pytest.raises(Refused, match="JAVA_HOME is /nowhere"):
        check_java()


@pytest.mark.slow
def test_a_missing_java_is_all_that_analyze_says(java, tmp_path):
    (tmp_path / "node.jsonl").touch()
    (line,) = refusal(roamcast("analyze", tmp_path, "--out", tmp_path / "report")).splitlines()
    assert "install Java 17" in line


@pytest.mark.slow
def test_a_failure_in_spark_is_one_line_and_its_trace_goes_to_the_log(spark, tmp_path):
    log = tmp_path / "spark.log"
    with pytest.raises(Refused) as refusal, session(None, log):
        spark.sparkContext.parallelize([0], 1).map(lambda zero: 1 / zero).collect()
    assert str(refusal.value) == f"Spark failed: division by zero (details in {log})"
    assert "ZeroDivisionError" in log.read_text()


@pytest.mark.slow
def test_executors_run_the_code_that_was_shipped_to_them(spark):
    def origin(_):
        import roamcast.filters

        return roamcast.filters.__file__

    [file] = spark.sparkContext.parallelize([0], 1).map(origin).collect()
    assert file.endswith("roamcast-code.zip/roamcast/filters/__init__.py")


@pytest.mark.slow
def test_a_mistyped_master_is_one_line(tmp_path):
    (tmp_path / "node.jsonl").touch()
    done = roamcast("analyze", tmp_path, "--out", tmp_path / "report", "--master", "lokal")
    assert refusal(done).splitlines()[1].startswith("roamcast analyze: Spark failed: Master must")
    assert len(done.stderr.splitlines()) == 2


@pytest.mark.slow
def test_a_submitted_job_reads_a_file_system_that_only_its_spark_knows(tmp_path):
    """It stops at a refusal that needs the logs parsed: the rest is as under any other master."""
    (tmp_path / "run 1").mkdir()
    (tmp_path / "run 1/node.jsonl").write_text('{"v":2,"node":7}\n')
    (tmp_path / "submit.py").write_text(
        "import pathlib\n"
        "from roamcast_tools.analysis.spark import session\n"
        "from roamcast_tools.cli import main\n"
        "with session(None, pathlib.Path('spark.log')) as spark:\n"
        "    assert spark.conf.get('spark.sql.maxConcurrentOutputFileWriters') == '20'\n"
        "    raise SystemExit(main())"
    )
    programs = Path(sys.executable).parent
    done = subprocess.run(
        [
            *(programs / "spark-submit", "--master", "local[1]"),
            *("--conf", "spark.sql.maxConcurrentOutputFileWriters=20"),
            *("--driver-java-options", "-XX:TieredStopAtLevel=1"),
            *("--conf", f"spark.hadoop.fs.viewfs.mounttable.store.link./t={tmp_path.as_uri()}"),
            *("submit.py", "analyze", "viewfs://store/t/run*", "--out", "viewfs://store/t/report"),
        ],
        cwd=tmp_path,
        env=os.environ
        | {"PATH": f"{programs}:{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2, done.stderr
    assert (
        "node.jsonl in viewfs://store/t/run 1 is in a newer log format" in done.stdout + done.stderr
    )
