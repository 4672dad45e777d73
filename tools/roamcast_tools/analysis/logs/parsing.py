"""Turns log files into rows, saving all that a damaged file holds.

Nothing is dropped: what can't be read becomes a row of type "skipped".
"""

from collections.abc import Sequence
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from roamcast.records import FIELDS, FRAME, HEAD, RECORDS, RX, TX, VERSION
from roamcast_tools.analysis import udfs
from roamcast_tools.analysis.schemas import NODE_FIELDS, TRUTH_FIELDS, Columns, ddl
from roamcast_tools.analysis.steps import register
from roamcast_tools.analysis.storage import File
from roamcast_tools.analysis.tables import Tables

UNPARSED = "unparsed"
PACKED = (".gz", ".bz2")

_TRUTH_TYPES = "run boot subscription publish link frames position"
_LARGEST_CHECKED = 64 << 20  # bytes of an archive, which the check has to hold in memory

# After a power cut a file may end in half a record or in zeros, and the next record is appended
# to that. Spark would read the first object of such a line and silently lose the rest.
_SEAMS = "|".join(
    [
        r'(?<!"attrs":)(?<!"attrs": )(?=\{"v":)',  # a record starts, and not an event's own "v"
        r'(?=\{"v":\d+,"node":\d+,"boot":)',  # always a record: an event's names come sorted
        r'(?<=\})(?=\{"\w|\{"?$|\x00+)',  # a record ends
        r"(?<=\x00)(?!\x00)",  # the zeros end
    ]
)
_SIGNS_OF_A_SEAM = """
    locate('{"v":', value, 2) > 0 OR contains(value, '}{') OR contains(value, chr(0))"""
# Attributes are kept as they were written: Spark's own copy turns an infinite number into text.
_ATTRS = r'"attrs":\s*(\{(?:"(?:[^"\\]|\\.)*+"|[^{}"]|\{[^{}]*\})*+\})'


# Over nine in ten records are frames, spelled just so by the nodes. Cutting those apart, into a
# few columns, takes a fraction of the time of parsing them into all. Any other line is parsed.
_WORDS = r'"[\w-]++"(?:,"[\w-]++")*+'
_SPELLINGS = {
    "int32": r"(\d{1,9}+)",
    "int64": r"(\d{1,18}+)",
    "float": r"(-?\d{1,9}+)",
    "text": r'"([ !#-\[\]-~]*+)"',
    "texts": rf"\[({_WORDS})?+\]",
    "kinds": rf"\[({_WORDS})\]",
    "v": f"({VERSION})",
    "type": '"([rt]x)"',
}
_FRAME_FIELDS = (*HEAD, *FRAME, TX[-1], RX[-1])
*_ALWAYS, _KINDS, _SIGNAL = (
    f'"{name}":{_SPELLINGS.get(name) or _SPELLINGS[FIELDS[name][0]]}' for name in _FRAME_FIELDS
)
_PLAIN_FRAME = rf"^\{{{','.join(_ALWAYS)}(?:,{_KINDS}|,{_SIGNAL})?+\}}$"
_FRAME_VALUES = {
    "type": f"coalesce(type, '{UNPARSED}')",
    "events": """if(events = '', array(), split(replace(events, '"'), ','))""",
    "kinds": """if(kinds = '', null, split(replace(kinds, '"'), ','))""",
    "signal": "if(signal = '', null, bigint(signal))",
}


def frames(tables: Tables, files: Sequence[File]) -> DataFrame:
    """Every other line has the type `UNPARSED`, and is kept whole in `text`."""
    # Spark gives one group of a match at a time, so they are joined by what no line can hold.
    names = dict(enumerate(_FRAME_FIELDS, 1))
    groups = "".join(f"\n${number}" for number in names)
    fields = sql.split(sql.regexp_replace("value", _PLAIN_FRAME, groups), "\n")
    cut = _lines(tables, files).select("file", fields.alias("fields"))
    named = cut.selectExpr(
        "file",
        "if(size(fields) = 1, get(fields, 0), null) AS text",
        *(f"get(fields, {number}) AS {name}" for number, name in names.items()),
    )
    values = {n: f"cast({n} AS {NODE_FIELDS[n]})" for n in _FRAME_FIELDS} | _FRAME_VALUES
    return named.selectExpr("file", "text", *(f"{value} AS {n}" for n, value in values.items()))


def node_records(unparsed: DataFrame) -> DataFrame:
    records = _parse(unparsed.selectExpr("file", "text AS value"), NODE_FIELDS, HEAD, [*RECORDS])
    attrs = sql.when(sql.col("attrs").isNotNull(), sql.regexp_extract("line", _ATTRS, 1))
    return records.withColumn("attrs", attrs)


def truth_records(tables: Tables, file: File) -> DataFrame:
    types = [f"truth.{name}" for name in _TRUTH_TYPES.split()]
    return _parse(_lines(tables, [file]), TRUTH_FIELDS, ["type"], types)


def _lines(tables: Tables, files: Sequence[File]) -> DataFrame:
    packed = [file for file in files if file.location.endswith(PACKED)]
    plain = sorted(set(files) - set(packed))
    parts = [tables.files(plain, "text", "value string")] if plain else []
    if packed:
        parts.append(tables.files(packed, "text", "value string", ignoreCorruptFiles="true"))
    if checked := [file for file in packed if file.size <= _LARGEST_CHECKED]:
        # Spark stops at the damage in an archive without a word, so each gets a line to skip.
        register("is_damaged", udfs.is_damaged_archive, "boolean")
        archives = tables.files(checked, "binaryFile", None)
        damaged = archives.where("is_damaged(file, content)")
        parts.append(damaged.selectExpr("file", "'damaged' AS value"))
    return reduce(lambda some, more: some.union(more), parts)


def _parse(
    lines: DataFrame, fields: Columns, required: Sequence[str], types: list[str]
) -> DataFrame:
    # The pattern is slow, and nearly every line is whole.
    pieces = sql.when(sql.expr(_SIGNS_OF_A_SEAM), sql.split("value", _SEAMS))
    line = sql.explode(pieces.otherwise(sql.array("value"))).alias("line")
    pieced = lines.select("file", line).where(sql.trim("line") != "")
    record = sql.from_json(
        "line", ddl(fields | {"damage": "string"}), {"columnNameOfCorruptRecord": "damage"}
    )
    # Behind a generator the parse happens once; the optimiser would repeat it for each column.
    parsed = pieced.select("file", "line", sql.inline(sql.array(record)))
    sound = sql.col("damage").isNull() & (sql.col("v") == VERSION)
    for name in required:
        sound &= sql.col(name).isNotNull()
    known = sql.when(sql.col("type").isin(types), sql.col("type")).otherwise("other")
    # Other programs' files have versions too, but name no node.
    newer = sql.expr(f"""v > {VERSION} AND line RLIKE '"node":|"type": ?"truth'""")
    return parsed.withColumn(
        "type", sql.when(sound, known).when(newer, "newer").otherwise("skipped")
    )
