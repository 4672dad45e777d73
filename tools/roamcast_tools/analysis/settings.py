"""Our settings for Spark and Java. Each is a default, and gives way to whatever the site sets."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pyspark
from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import SparkSession, is_remote

from roamcast.errors import Refused

LOCAL = "local[*]"
DRIVER_MEMORY = "2g"

_AT_START = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.hadoop.parquet.block.size": str(32 << 20),  # which each open writer may hold
    # One analysis compiles several hundred classes, and the next can use most of them again.
    "spark.sql.codegen.cache.maxEntries": "2000",
    # Recording each column's call site costs several round trips to Java per expression.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.artifact.isolation.enabled": "false",  # it costs time in each query
    # These columns hardly repeat, which Parquet would find out anew for each file.
    **{f"spark.hadoop.parquet.enable.dictionary#{name}": "false" for name in ("frame", "n", "t")},
    "spark.hadoop.parquet.size.statistics.enabled": "false",
}
# These can also be set in a session that is running.
_QUERIES = {
    "spark.sql.ui.explainMode": "simple",  # plans are spelled out even with no page to show them
    # Past 32 files Spark would list them with a task each, which takes longer than reading them.
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",
    # Or else the records would be sorted by type before they are written.
    "spark.sql.maxConcurrentOutputFileWriters": "32",
    "spark.sql.constraintPropagation.enabled": "false",  # it costs more than it saves these queries
    # Past 128 groups in a task Spark would sort the rows to collect them.
    "spark.sql.objectHashAggregate.sortBased.fallbackThreshold": "50000",
}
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
_CORES = 16  # assumed of a cluster behind Spark Connect, which doesn't tell

_SITES_FILES = ("spark-env.sh", "java-opts")
_SITES_VARIABLES = (
    *("SPARK_SUBMIT_OPTS", "PYSPARK_SUBMIT_ARGS"),
    *("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"),
)


@dataclass(frozen=True)
class Site:
    """What has to be known of a site's configuration before Java starts, and Spark reads it."""

    master: str | None
    text: str
    """All in which it may give options to Java."""
    logs_its_own_way: bool

    @staticmethod
    def read() -> "Site":
        home = os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent
        folder = Path(os.environ.get("SPARK_CONF_DIR") or Path(home, "conf"))
        given = _submit_arguments()
        defaults = _uncommented(
            Path(given.get("--properties-file", folder / "spark-defaults.conf"))
        )
        settings = dict(re.findall(r"(?m)^\s*([\w.]+)[ \t=:]+(.*\S)", defaults)) | given
        masters = [
            *map(settings.get, ("--remote", "--master", "spark.remote", "spark.master")),
            os.environ.get("MASTER"),
        ]
        texts = [defaults, *(_uncommented(folder / name) for name in _SITES_FILES)]
        text = "\n".join(texts + [os.environ.get(name, "") for name in _SITES_VARIABLES])
        return Site(
            os.environ.get("SPARK_REMOTE") or next(filter(None, masters), None),
            text,
            "log4j" in text or any(folder.glob("log4j2.properties")),
        )

    def java_options(self, light: bool) -> str:
        """Ours, but for any that the site has too. Given two collectors, Java wouldn't start."""
        ours = (_LIGHT_JAVA if light else _HEAVY_JAVA).split()
        return " ".join(option for option in ours if not re.search(_subject(option), self.text))


def _submit_arguments() -> dict[str, str]:
    """Each option of the spark-submit that PySpark will run, and each --conf by its key."""
    try:
        words = shlex.split(os.environ.get("PYSPARK_SUBMIT_ARGS", ""))
    except ValueError as error:
        raise Refused(f"PYSPARK_SUBMIT_ARGS can't be read: {error}") from None
    words = [part for word in words for part in word.split("=", word.startswith("--"))]
    given = {}
    for option, value in pairwise(words):
        if option in ("--conf", "-c"):
            key, _, value = value.partition("=")
            given[key] = value
        elif option.startswith("--"):
            given[option] = value
    return given


def _uncommented(path: Path) -> str:
    try:
        return re.sub(r"(?m)^\s*[#!].*", "", path.read_text(errors="replace"))
    except OSError:  # if that matters, Spark says so
        return ""


def _subject(option: str) -> str:
    """A pattern for the Java options that decide the same thing."""
    if option.endswith("GC"):
        return r"\+Use\w+GC\b"
    return re.sub(r"^-XX:[-+]?(\w+).*|^(-Xms|-Xlog).*", r"\1\2", option)


def defaults(light: bool, plain_files: bool) -> dict[str, str]:
    """For a Spark that is about to start."""
    own = (_LIGHT_SETTINGS if light else {}) | (_PLAIN_FILES if plain_files else {})
    return _AT_START | _QUERIES | own


@contextmanager
def tuned(spark: SparkSession, size: int) -> Iterator[bool]:
    """For logs of so many bytes, and says whether they are tiny.

    A small run's time goes on planning, compiling and starting tasks, and hardly any on its rows.
    The session may be a notebook's, so it gets its settings back: these would ruin a large query,
    and without generated code Spark can't even list its tables.
    """
    tiny, small = size < TINY, size < SMALL
    cores = _CORES if is_remote() else spark.sparkContext.defaultParallelism
    partitions = max(2 * cores, size // _PARTITION)
    settings: dict[str, str | int] = {
        "adaptive.enabled": not small,
        "codegen.wholeStage": not small,
        "shuffle.partitions": 1 if small else partitions,
        "codegen.factoryMode": "NO_CODEGEN" if tiny else "FALLBACK",
        # Tables of one partition are then joined where they are.
        "autoBroadcastJoinThreshold": -1 if tiny else "10m",
        "maxSinglePartitionBytes": sys.maxsize if tiny else "128m",
    }
    ours = _QUERIES | {f"spark.sql.{name}": value for name, value in settings.items()}
    with ExitStack() as restore:
        for key in ours.keys() - spark.conf.getAll.keys():
            with suppress(AnalysisException):  # a managed cluster keeps some to itself
                spark.conf.set(key, ours[key])
                restore.callback(_unset, spark, key)
        yield tiny


def _unset(spark: SparkSession, key: str) -> None:
    with suppress(Py4JError, PySparkException, ConnectionError):  # the first error says why
        spark.conf.unset(key)
