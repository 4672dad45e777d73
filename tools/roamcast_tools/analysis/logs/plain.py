"""Reads the plain lines of local logs with Arrow, when Spark too has only this machine.

A line is plain if it is spelled just as a node spells a record, in ASCII and without escapes, as
nearly all are. Arrow makes Parquet of those in a fraction of Spark's time. Every other line is left
to `parsing`, which alone decides what damage means.
"""

import codecs
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import Any

import numpy
import pyarrow
import pyarrow.compute as compute
import pyarrow.json
import pyarrow.parquet

from roamcast.records import FIELDS, HEAD, RECORDS, STANDING, VERSION
from roamcast_host.files import refusing
from roamcast_tools.analysis.logs.parsing import PACKED, UNPARSED
from roamcast_tools.analysis.schemas import FRAME_COLUMNS, SCHEMAS, arrow_schema, labels
from roamcast_tools.analysis.storage import File, is_uri

_CHUNK = 8 << 20  # bytes that are read at once
_GROUP = 200_000  # rows of one type that are written at once
_MOST_THREADS = 8  # each holds about 200 MB

_WORDS = pyarrow.list_(pyarrow.field("element", "string", nullable=False))  # as Spark cuts them

_NUMBER = r"-?(?:0|[1-9]\d{0,17})(?:\.\d{1,20})?"
_TEXT = r'"[ !#-\[\]-~]*"'


def _several(item: str, brackets: str) -> str:
    return rf"\{brackets[0]}(?:{item}(?:,{item})*)?\{brackets[1]}"


_VALUE = f"(?:{_TEXT}|{_NUMBER}|true|false)"
_SPELLINGS = {
    "int32": r"(?:0|[1-9]\d{0,8})",
    "int64": r"(?:0|[1-9]\d{0,17})",
    "float": _NUMBER,
    "bool": "(?:true|false)",
    "text": _TEXT,
    "texts": _several(_TEXT, "[]"),
    "object": _several(
        f"{_TEXT}:(?:{_VALUE}|{_several(_VALUE, '[]')}|{_several(f'{_TEXT}:{_TEXT}', '{}')})", "{}"
    ),
}
_ATTRS = f'"attrs":(?P<attrs>{_SPELLINGS["object"]})'


class _Kinds:
    """Some types of record, which are picked out and parsed together."""

    def __init__(self, types: Sequence[str]) -> None:
        fields = {kind: _fields(kind) for kind in types}
        head = "".join(f',"{name}":{_SPELLINGS[FIELDS[name][0]]}' for name in HEAD[1:-1])
        tails = "|".join(f'"{kind}"{"".join(map(_optional, fields[kind]))}' for kind in types)
        self.pattern = rf'^\{{"v":{VERSION}{head},"type":(?:{tails})\}}\n'
        names = {*HEAD, *(name for each in fields.values() for name in each)}
        self._has_attrs = "attrs" in names
        schema = arrow_schema({name: SCHEMAS["records"][name] for name in names - {"attrs"}})
        self._options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore")

    def parse(self, lines: Any) -> Any:
        """`lines` were filtered, and so have a buffer of their own."""
        text = lines.buffers()[2][: compute.sum(compute.binary_length(lines)).as_py()]
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1)
        rows = pyarrow.json.read_json(pyarrow.BufferReader(text), reading, self._options)
        if not self._has_attrs:
            return rows
        attrs = compute.struct_field(compute.extract_regex(lines, _ATTRS), "attrs")
        return rows.append_column("attrs", attrs.cast("string"))


def _fields(kind: str) -> list[str]:
    """Those that a plain record may have, in their order."""
    names = [name for name in RECORDS[kind][0] if FIELDS[name][0] in _SPELLINGS]
    return [*names, "restated"] if kind in STANDING else names


def _optional(name: str) -> str:
    return f'(?:,"{name}":(?:{_SPELLINGS[FIELDS[name][0]]}|null))?'


# Frames are over nine in ten, and are spared the columns of the others.
_FRAMES = ("tx", "rx")
_KINDS = _Kinds(_FRAMES), _Kinds([kind for kind in RECORDS if kind not in _FRAMES])


def can_read(file: File) -> bool:
    return not is_uri(file.location) and not file.location.endswith(PACKED)


def store(files: Sequence[File], folder: str, run: str) -> None:
    """Into `records` in that folder. Any other line has the type `UNPARSED`, as in `parsing`."""
    waiting, stop = iter(sorted(files, key=lambda file: -file.size)), Event()

    def work(number: int) -> None:
        with _Parts(Path(folder), f"plain-{number}.parquet") as parts:
            for file in waiting:
                source = {"file": Path(file.location).as_uri(), "run": run}
                for chunk in _chunks(file):
                    if stop.is_set():
                        return
                    for kind, rows in sort_out(chunk):
                        parts.add(kind, rows, source)

    threads = min(os.cpu_count() or 1, _MOST_THREADS, 1 + sum(f.size for f in files) // _CHUNK)
    with ThreadPoolExecutor(threads) as pool:
        try:
            list(pool.map(work, range(threads)))
        finally:
            stop.set()


def _chunks(file: File) -> Iterator[bytes]:
    """Each of whole lines."""
    with refusing(f"can't read {file.location}"), open(file.location, "rb") as log:
        if log.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            log.seek(0)
        while chunk := log.read(_CHUNK) + log.readline(_CHUNK):
            yield chunk


def _lines(chunk: bytes) -> Any:
    """Each with its newline. They are cut where Spark would cut them."""
    if b"\r" in chunk or not chunk.endswith(b"\n"):
        chunk = re.sub(rb"\r\n?", b"\n", chunk) + b"\n"
    ends = numpy.flatnonzero(numpy.frombuffer(chunk, "uint8") == ord("\n")) + 1
    offsets = numpy.insert(ends, 0, 0).astype("int32")
    buffers = [None, pyarrow.py_buffer(offsets), pyarrow.py_buffer(chunk)]
    return pyarrow.Array.from_buffers(pyarrow.binary(), len(ends), buffers)


def sort_out(chunk: bytes) -> Iterator[tuple[str, Any]]:
    """Each type, with its rows."""
    lines = _lines(chunk)
    for kinds in _KINDS:
        plain = compute.match_substring_regex(lines, kinds.pattern)
        if plain.true_count:
            rows = kinds.parse(lines.filter(plain))
            for kind in rows["type"].unique().to_pylist():
                yield kind, rows.filter(compute.equal(rows["type"], kind))
            lines = lines.filter(compute.invert(plain))
    if len(lines := lines.filter(compute.greater(compute.binary_length(lines), 1))):
        text = compute.binary_slice(lines, 0, -1).view("string")  # which need not be UTF-8
        yield UNPARSED, pyarrow.table({"text": text})


class _Parts:
    """One Parquet file in the folder of each type."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        self._held: dict[str, list[Any]] = defaultdict(list)
        self._writers: dict[str, Any] = {}

    def __enter__(self) -> "_Parts":
        return self

    def __exit__(self, *failure: object) -> None:
        for kind in list(self._held):
            self._write(kind)
        for writer in self._writers.values():
            writer.close()

    def add(self, kind: str, rows: Any, source: dict[str, str]) -> None:
        for name, value in source.items():
            rows = rows.append_column(name, pyarrow.repeat(value, len(rows)))
        held = self._held[kind]
        held.append(rows)
        if kind == UNPARSED or sum(map(len, held)) >= _GROUP:  # damage may be of any length
            self._write(kind)

    def _write(self, kind: str) -> None:
        if kind not in self._writers:
            self._writers[kind] = self._open(kind)
        writer, rows = self._writers[kind], pyarrow.concat_tables(self._held.pop(kind))
        has = set(rows.column_names)
        columns = [
            rows[each.name] if each.name in has else pyarrow.nulls(len(rows), each.type)
            for each in writer.schema
        ]
        writer.write_table(pyarrow.table(columns, schema=writer.schema))

    def _open(self, kind: str) -> Any:
        every = SCHEMAS["records"] | labels("records")
        wanted = (*FRAME_COLUMNS, "run") if kind in _FRAMES else every
        schema = arrow_schema({name: every[name] for name in wanted if name != "type"})
        for name in ("events", "kinds") if kind in _FRAMES else ():
            schema = schema.set(schema.get_field_index(name), pyarrow.field(name, _WORDS))
        (folder := self._folder / f"type={kind}").mkdir(parents=True, exist_ok=True)
        repeating = [name for name in schema.names if name not in ("frame", "n", "t", "text")]
        return pyarrow.parquet.ParquetWriter(
            folder / self._name, schema, use_dictionary=repeating, write_statistics=False
        )
