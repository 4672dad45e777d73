"""`trial.json`: a field trial's record, which the coordinator writes and the analysis reads."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast_host.files import read_text, refuse_newer, write_whole

VERSION = 1
NAME = "trial.json"
_NEEDED = {"id": int, "name": str, "started": int, "nodes": dict, "marks": list}
_MARK = {"id": int, "elapsed": int, "text": str}

Record = dict[str, Any]


def read(path: Path) -> Record:
    text = read_text(path, "trial record")
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refused(f"{path}: {error}") from None
    version = record.get("v") if isinstance(record, dict) else None
    refuse_newer(path, version, VERSION)
    if key := "v" if version != VERSION else _faulty_key(record):
        raise Refused(f"{path} is not the record of a trial: {key!r} is missing or wrong")
    return dict(record)


def _faulty_key(record: Record) -> str | None:
    if key := _misfit(record, _NEEDED):
        return key
    for node, known in record["nodes"].items():
        if not (node.isdecimal() and type(known) is dict and type(known.get("name", "")) is str):
            return "nodes"
    if any(type(mark) is not dict or _misfit(mark, _MARK) for mark in record["marks"]):
        return "marks"
    return None


def _misfit(fields: Record, types: Mapping[str, type]) -> str | None:
    return next((key for key in types if type(fields.get(key)) is not types[key]), None)


def write(path: Path, record: Record) -> None:
    write_whole(path, [json.dumps(record, indent=2).encode(), b"\n"])
