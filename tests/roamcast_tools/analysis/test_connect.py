"""Against a Spark Connect server on loopback, which has one folder hidden from it."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pandas
import pyspark
import pytest

import needs
import written_trial
from nodes import ROAMCAST, free_ports, refusal, wait_for
from roamcast_tools.analysis.settings import Site, defaults

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("connect")
    written_trial.write(folder / "day 1")
    (folder / "laptop").mkdir()
    return folder


@pytest.fixture(scope="module")
def server(folder):
    """Its Python has only the code that it is sent, and the packages that a sweep needs."""
    needs.namespaces()
    [port], log, python = free_ports(1), folder / "server.log", folder / "python"
    (packages := folder / "packages").mkdir()
    for name in ("cryptography", "_cffi_backend", "charset_normalizer"):
        origin = Path(find_spec(name).origin)
        installed = origin.parent if origin.stem == "__init__" else origin
        (packages / installed.name).symlink_to(installed)
    bare = f'PYTHONPATH="$PYTHONPATH:{packages}" exec {sys.executable} -S "$@"'
    python.write_text(f"#!/bin/sh\n{bare}\n")
    python.chmod(0o755)
    settings = defaults(light=True, plain_files=False) | {
        "spark.sql.artifact.isolation.enabled": "true",
        "spark.log.level": "WARN",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
    }
    programs = Path(sys.executable).parent
    command = [
        *(needs.tool("unshare"), "--user", "--map-root-user", "--mount"),
        *("sh", "-c", 'mount -t tmpfs none laptop && exec "$@"', "sh"),
        *(programs / "spark-submit", "--master", "local[2]"),
        *("--driver-java-options", Site.read().java_options(light=True)),
        *(word for key, value in settings.items() for word in ("--conf", f"{key}={value}")),
        *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"),
    ]
    environment = os.environ | {
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "PYSPARK_PYTHON": str(python),
    }
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output, process_group=0
        )

    def listens():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listens, 300)
        yield f"sc://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def roamcast(folder, *words, **variables):
    """On a client that has no Java."""
    environment = os.environ | {"JAVA_HOME": "/nowhere"} | variables
    return subprocess.run(
        [*ROAMCAST, *words], cwd=folder, env=environment, capture_output=True, text=True
    )


def test_a_trial_is_analysed_by_uris_and_not_again(server, folder):
    words = ["analyze", f"file://{folder}/day*", "--out", f"file://{folder}/report", "--json"]
    done = roamcast(folder, *words, SPARK_REMOTE=server)
    assert done.returncode == 0, done.stderr
    assert [line.split()[0] for line in done.stderr.splitlines()] == ["connecting", "analysing"]
    summary = json.loads(done.stdout)["day 1"]
    assert [summary[key] for key in ("events", "wanted", "delivered")] == [20, 37, 32]
    assert (summary["causes"]["link"], summary["quality"]["skipped"]) == (5, 1)
    pairs = pandas.read_parquet(folder / "report/tables/v1/pairs")
    assert pairs.groupby("stack").delivered.sum().to_dict() == {"adaptive": 17, "flood": 15}

    again = roamcast(folder, *words, SPARK_REMOTE=server)
    assert (again.stdout, "as in the last report" in again.stderr) == (done.stdout, True)


def test_a_folder_that_the_executors_lack_is_refused(server, folder):
    done = roamcast(folder, "analyze", "day 1", "--out", "laptop/report", "--master", server)
    assert f"executors can't see {folder}/laptop/report: use a folder that" in refusal(done)
    left = {path.name for path in (folder / "laptop/report").iterdir()}
    assert left == {".roamcast-report", "spark.log"}


def test_a_sweep_runs_there_and_saves_here(server, folder):
    words = ["sweep", "demo", "--set", "warmup=2", "--set", "duration=1", "--set", "drain=0"]
    words += ["--vary", "stack.name=flood", "--seeds", "1", "--out", "laptop/sweep", "--json"]
    done = roamcast(folder, *words, "--master", server)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)[0]["delivery"] > 0


def test_a_server_that_is_not_there_is_one_line(folder):
    with socket.socket() as taken:  # and not listening
        taken.bind(("127.0.0.1", 0))
        url = f"sc://127.0.0.1:{taken.getsockname()[1]}"
        done = roamcast(folder, "analyze", "day 1", "--out", "none", "--master", url)
    _, line = refusal(done).splitlines()
    assert "Spark failed: " in line and "Connection refused" in line
