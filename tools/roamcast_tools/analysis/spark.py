"""Starts or reaches Spark, with our code on its executors, and puts its failures in one line."""

import importlib.util
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import pyspark
from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession, is_remote
from pyspark.sql.functions import udf

from roamcast.errors import Refused
from roamcast_tools.analysis.settings import DRIVER_MEMORY, LOCAL, Site, defaults

OLDEST_JAVA = 17

_SHIPPED = ("roamcast", "roamcast_runtime", "roamcast_host", "roamcast_radio", "roamcast_tools")
_CONNECT = "sc://"
_CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"  # by which PySpark knows which kind of session it has
_FIRST_RETRIES = 4  # a few seconds, where Spark Connect would try for ten minutes
_PROBES = 16  # tasks, so that several executors get one


@contextmanager
def session(
    master: str | None,
    log: Path,
    light: bool = True,
    progress: Callable[[str], None] = lambda message: None,
    uris: bool = False,
) -> Iterator[SparkSession]:
    """The process's running Spark if it has one, or else a new one that writes only to `log`.

    `master` may be the URL of a Spark Connect server, and without it the site chooses. A `light`
    Spark starts sooner and is slower at heavy queries. With `uris` it can reach file systems other
    than the local one.
    """
    try:
        with ExitStack() as stack:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="roamcast-spark-"))
            code = Path(scratch, "roamcast-code.zip")
            spark = SparkSession.getActiveSession()
            if not spark:
                site = Site.read()
                if (chosen := master or site.master or LOCAL).startswith(_CONNECT):
                    progress("connecting to Spark")
                    log.write_text("")
                    spark = stack.enter_context(_connected(chosen))
                else:
                    check_java()
                    progress("starting Spark")
                    spark = _start(master, site, log, light, uris)
                    stack.callback(_stop, spark)
                    search_path = list(sys.path)
                    spark.sparkContext.addPyFile(_pack_code(code))
                    sys.path[:] = search_path  # or the driver would find our packages in there
            if is_remote():
                spark.addArtifacts(_pack_code(code), pyfile=True)
            yield spark
    except (Py4JError, PySparkException, ConnectionRefusedError) as error:
        trace = str(error)
        if "JAVA_GATEWAY_EXITED" in trace:  # only Java's last words say why, as for a bad master
            trace += "\n" + log.read_text(errors="replace")
        with log.open("a", encoding="utf-8") as file:
            print(error, file=file)
        raise Refused(f"Spark failed: {_cause(trace)} (details in {log})") from error


def is_here(spark: SparkSession) -> bool:
    """Whether it does all its work in the driver, on this machine."""
    master = None if is_remote() else spark.sparkContext.master
    return re.fullmatch(r"local(\[.*\])?", master or "") is not None


def unseen(spark: SparkSession, paths: Sequence[str]) -> set[str]:
    """Those of this machine's files that some executor lacks."""
    lacking = udf(
        lambda: [p for p in paths if not os.path.exists(p)], "array<string>", useArrow=False
    )
    rows = spark.range(0, _PROBES, 1, _PROBES).select(lacking()).collect()
    return {path for [found] in rows for path in found}


def check_java() -> None:
    """Refuse unless the Java that Spark will start is there and recent enough."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=os.path.join(home, "bin") if home else None)
    advice = f"install Java {OLDEST_JAVA} or newer (apt install default-jre-headless)"
    if not java:
        if home:
            raise Refused(f"JAVA_HOME is {home}, which has no bin/java: unset it, or {advice}")
        raise Refused(f"Spark needs Java, and there is none on the PATH: {advice}")
    try:
        said = subprocess.run([java, "-version"], capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refused(f"{java} doesn't run ({error}): {advice}") from error
    version = re.search(r'version "(?:1\.)?(\d+)', said.stderr + said.stdout)
    if not version:
        raise Refused(f"{java} doesn't report its version: {advice}")
    if int(version[1]) < OLDEST_JAVA:
        raise Refused(f"{java} is Java {version[1]}, too old for Spark: {advice}")


def shipped_code() -> dict[str, bytes]:
    """The source files that executors get, by their paths from the top of the packages."""
    code = {}
    for package in _SHIPPED:
        spec = importlib.util.find_spec(package)
        assert spec and spec.origin
        folder = Path(spec.origin).parent
        for source in sorted(folder.rglob("*.py")):
            code[source.relative_to(folder.parent).as_posix()] = source.read_bytes()
    return code


def _start(master: str | None, site: Site, log: Path, light: bool, uris: bool) -> SparkSession:
    java = site.java_options(light)
    # Spark puts the site's own Java options after these, and prefers any memory that it sets.
    launch = {
        "SPARK_SUBMIT_OPTS": f"{java} {os.environ.get('SPARK_SUBMIT_OPTS', '')}",
        "SPARK_DRIVER_MEMORY": os.environ.get("SPARK_DRIVER_MEMORY", DRIVER_MEMORY),
    }
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ  # Java is running, with a master of its own
    if (master or ("" if submitted else site.master or LOCAL)).startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("SPARK_HOME", str(Path(pyspark.__file__).parent))
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    _hush_python()
    interrupt = signal.getsignal(signal.SIGINT)
    with _stderr_to(log), _no_java_left_behind(), _environment(launch):
        SparkContext._ensure_initialized(conf=SparkConf().setMaster(master) if master else None)
        conf = SparkConf()  # now that Java runs, this has all that the site has set
        if master:
            conf.setMaster(master)
        local = conf.get("spark.master", LOCAL).startswith("local")
        settings = defaults(light, local and not uris)
        if local:  # a real cluster's executors have their own
            settings["spark.executor.defaultJavaOptions"] = java
        for key, value in settings.items():
            conf.setIfMissing(key, value)
        if conf.get("spark.app.name", "pyspark-shell") == "pyspark-shell":
            conf.setAppName("roamcast")
        context = SparkContext.getOrCreate(conf)
        # PySpark's handler calls into Java, which breaks whatever call the interrupt lands in.
        signal.signal(signal.SIGINT, interrupt)
        spark = SparkSession(context)
    if not (site.logs_its_own_way or conf.contains("spark.log.level")):
        context.setLogLevel("WARN")  # spark-submit would print thousands of lines
    return spark


def _stop(spark: SparkSession) -> None:
    with suppress(Py4JError, PySparkException, ConnectionError):  # Java may be what has died
        spark.stop()


@contextmanager
def _connected(url: str) -> Iterator[SparkSession]:
    _hush_python()
    with _environment({_CONNECT_MODE: "1"}):
        spark: Any = SparkSession.builder.remote(url).getOrCreate()
        from pyspark.sql.connect.client.retries import DefaultPolicy  # loads gRPC

        patient = spark.client.get_retry_policies()
        spark.client.set_retry_policies([DefaultPolicy(max_retries=_FIRST_RETRIES)])
        try:
            with warnings.catch_warnings(action="ignore"):  # it warns of what it then raises
                spark.conf.get("spark.sql.session.timeZone")
            spark.client.set_retry_policies(patient)
            yield spark
        finally:
            spark.client.set_retry_policies([])
            _stop(spark)


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def _hush_python() -> None:
    """PySpark and Py4J log a stack trace before they raise, even for Ctrl-C."""
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        PySparkLogger.getLogger(name).disabled = True
    logging.getLogger("py4j").propagate = False
    logging.getLogger().addFilter(lambda record: "py4j" not in record.pathname)


@contextmanager
def _stderr_to(log: Path) -> Iterator[None]:
    """A Java started in here keeps `log` as its standard error; we get ours back."""
    sys.stderr.flush()
    ours = os.dup(2)
    try:
        with log.open("wb") as file:
            os.dup2(file.fileno(), 2)
        yield
    finally:
        os.dup2(ours, 2)
        os.close(ours)


@contextmanager
def _no_java_left_behind() -> Iterator[None]:
    """A Java whose start is interrupted ignores the signal, and never learns that we have gone."""
    before = set(psutil.Process().children(recursive=True))
    try:
        yield
    except KeyboardInterrupt:
        for process in set(psutil.Process().children(recursive=True)) - before:
            with suppress(psutil.Error):
                process.kill()
        raise


def _pack_code(archive: Path) -> str:
    """Undated, since a Connect session takes an archive twice only if it is the very same."""
    with zipfile.ZipFile(archive, "w") as packed:
        for name, source in shipped_code().items():
            packed.writestr(zipfile.ZipInfo(name), source)
    return str(archive)


def _cause(text: str) -> str:
    """The innermost exception's message, from the text of a Java or Python stack trace."""
    causes = re.findall(r"\w(?:Error|Exception|Refused): (.+)", text)
    causes = causes or re.findall(r'details = "(.+)"', text)  # gRPC's
    return str(causes[-1] if causes else text.strip().partition("\n")[0])[:300]
