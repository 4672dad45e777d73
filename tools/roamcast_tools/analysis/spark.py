"""Starts Spark quietly, with our code on its executors, and puts its failures in one line."""

import importlib.util
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pyspark
from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from roamcast.errors import Refused

LOCAL = "local[*]"
OLDEST_JAVA = 17

_SHIPPED = ("roamcast", "roamcast_runtime", "roamcast_host", "roamcast_radio", "roamcast_tools")
_SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.ui.explainMode": "simple",  # plans are spelled out even with no page to show them
    # Past 32 files Spark would list them with a task each, which takes longer than reading them.
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",
    # Or else the records would be sorted by type before they are written.
    "spark.sql.maxConcurrentOutputFileWriters": "32",
    "spark.hadoop.parquet.block.size": str(32 << 20),  # which each of those writers may hold
    # One analysis compiles several hundred classes, and the next can use most of them again.
    "spark.sql.codegen.cache.maxEntries": "2000",
    # Recording each column's call site costs several round trips to Java per expression.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    # Each of these costs more in planning than it saves these queries.
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.artifact.isolation.enabled": "false",
    # Past 128 groups in a task Spark would sort the rows to collect them.
    "spark.sql.objectHashAggregate.sortBased.fallbackThreshold": "50000",
    # These columns hardly repeat, which Parquet would find out anew for each file.
    **{f"spark.hadoop.parquet.enable.dictionary#{name}": "false" for name in ("frame", "n", "t")},
    "spark.hadoop.parquet.size.statistics.enabled": "false",
}
_LOCAL_SETTINGS = {"spark.driver.memory": "2g"}
# Hadoop's default local file system litters with checksums and can't take a colon in a path.
# Its clients for S3 and YARN can't do without it, though.
_PLAIN_FILES = {"spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem"}
# Each task and each broadcast clears a buffer of this size, however little it has to hold.
_LIGHT_SETTINGS = {"spark.buffer.pageSize": "1m", "spark.broadcast.blockSize": "256k"}

_JAVA = (
    "-Xlog:disable -Xlog:all=warning:stderr -XX:+DisplayVMOutputToStderr "  # the output is ours
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote "  # of Spark's own classes
    "-XX:+UseTransparentHugePages -XX:ReservedCodeCacheSize=256m -XX:-DontCompileHugeMethods"
)
# Java's optimising compiler takes half the processor time of a short job and never pays it back.
_LIGHT_JAVA = f"{_JAVA} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms400m"
# In a long job it does pay, for the code that each row runs, and still not for the planner's.
# With less inlining it takes 40% less time.
_HEAVY_JAVA = (
    f"{_JAVA} -XX:+UseParallelGC -XX:InitialRAMPercentage=10 -XX:Tier4InvocationThreshold=100000 "
    "-XX:Tier4MinInvocationThreshold=12000 -XX:Tier4CompileThreshold=300000 "
    "-XX:MaxInlineLevel=9 -XX:FreqInlineSize=150 -XX:InlineSmallCode=1000 -XX:LoopOptsCount=5"
)

# Bytes of logs, up to which:
TINY = 20_000_000  # each query is one task, and is interpreted
SMALL = 100_000_000  # no query is planned again as it runs, or compiled whole
LIGHT = 500_000_000  # a light Spark is the quicker
_PARTITION = 200_000_000  # far less of them is ever shuffled


@contextmanager
def session(
    master: str | None,
    log: Path,
    light: bool = True,
    progress: Callable[[str], None] = lambda message: None,
    uris: bool = False,
) -> Iterator[SparkSession]:
    """The process's running Spark if it has one, or else a new one that writes only to `log`.

    A `light` one starts sooner and is slower at heavy queries. With `uris` it can reach file
    systems other than the local one.
    """
    running = SparkSession.getActiveSession()
    try:
        if running:
            yield running
            return
        check_java()
        progress("starting Spark")
        with tempfile.TemporaryDirectory(prefix="roamcast-spark-") as scratch:
            spark = _start(master, log, light, uris, Path(scratch))
            try:
                yield spark
            finally:
                with suppress(Py4JError, ConnectionError):  # Java may be what has died
                    spark.stop()
    except (Py4JError, PySparkException, ConnectionRefusedError) as error:
        trace = str(error)
        if "JAVA_GATEWAY_EXITED" in trace:  # only Java's last words say why, as for a bad master
            trace += "\n" + log.read_text(errors="replace")
        with log.open("a", encoding="utf-8") as file:
            print(error, file=file)
        raise Refused(f"Spark failed: {_cause(trace)} (details in {log})") from error


@contextmanager
def tuned(spark: SparkSession, size: int) -> Iterator[bool]:
    """For logs of so many bytes, and says whether they are tiny.

    A small run's time goes on planning, compiling and starting tasks, and hardly any on its rows.
    The session may be a notebook's, so it gets its settings back: these would ruin a large query,
    and without generated code Spark can't even list its tables.
    """
    tiny, small = size < TINY, size < SMALL
    partitions = max(2 * spark.sparkContext.defaultParallelism, size // _PARTITION)
    settings: dict[str, str | int] = {
        "adaptive.enabled": not small,
        "codegen.wholeStage": not small,
        "shuffle.partitions": 1 if small else partitions,
        "codegen.factoryMode": "NO_CODEGEN" if tiny else "FALLBACK",
        # Tables of one partition are then joined where they are.
        "autoBroadcastJoinThreshold": -1 if tiny else "10m",
        "maxSinglePartitionBytes": sys.maxsize if tiny else "128m",
    }
    with ExitStack() as restore:
        for name, value in settings.items():
            key = f"spark.sql.{name}"
            restore.callback(_put_back, spark, key, spark.conf.get(key, None))
            spark.conf.set(key, value)
        yield tiny


def _put_back(spark: SparkSession, key: str, value: str | None) -> None:
    with suppress(Py4JError, ConnectionError):  # if Java has died, the first error says why
        if value is None:
            spark.conf.unset(key)
        else:
            spark.conf.set(key, value)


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


def _start(master: str | None, log: Path, light: bool, uris: bool, scratch: Path) -> SparkSession:
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ  # spark-submit has chosen the master
    master = master or (None if submitted else LOCAL)
    java = _LIGHT_JAVA if light else _HEAVY_JAVA
    settings = _SETTINGS | (_LIGHT_SETTINGS if light else {})
    settings["spark.driver.extraJavaOptions"] = java
    if master:
        settings["spark.master"] = master
    if master and master.startswith("local"):
        settings |= _LOCAL_SETTINGS | ({} if uris else _PLAIN_FILES)
        settings["spark.executor.extraJavaOptions"] = java  # a real cluster has its own
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("SPARK_HOME", str(Path(pyspark.__file__).parent))
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    _hush_python()
    interrupt = signal.getsignal(signal.SIGINT)
    with _stderr_to(log), _no_java_left_behind():
        SparkContext.getOrCreate(SparkConf().setAppName("roamcast").setAll([*settings.items()]))
        # PySpark's handler calls into Java, which breaks whatever call the interrupt lands in.
        signal.signal(signal.SIGINT, interrupt)
        spark = SparkSession.builder.config(map=dict(settings)).getOrCreate()
    spark.sparkContext.setLogLevel("WARN")  # spark-submit would print thousands of lines
    search_path = list(sys.path)
    spark.sparkContext.addPyFile(str(_pack_code(scratch / "roamcast-code.zip")))
    sys.path[:] = search_path  # or the driver too would find our packages in the archive
    return spark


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


def _pack_code(archive: Path) -> Path:
    with zipfile.ZipFile(archive, "w") as packed:
        for name, source in shipped_code().items():
            packed.writestr(name, source)
    return archive


def _cause(text: str) -> str:
    """The innermost exception's message, from the text of a Java or Python stack trace."""
    causes = re.findall(r"\w(?:Error|Exception|Refused): (.+)", text)
    return str(causes[-1] if causes else text.strip().partition("\n")[0])[:300]
