"""Notes that a report leaves beside its tables, so that the next analysis can spare itself work.

A note holds only while Roamcast's code is the same and its tables are whole. Whatever is amiss, the
work is done afresh.
"""

import hashlib
import json
from functools import cache

import pyarrow
import pyspark

from roamcast_tools.analysis.schemas import Row
from roamcast_tools.analysis.spark import shipped_code
from roamcast_tools.analysis.storage import read, storage


@cache
def code() -> str:
    """A digest of all that may decide what a log is taken to say."""
    digest = hashlib.sha256(f"{pyspark.__version__} {pyarrow.__version__}".encode())
    for name, source in shipped_code().items():
        digest.update(f"{name} {len(source)} ".encode() + source)
    return digest.hexdigest()


def leave(location: str, tables: str, note: Row) -> None:
    """`tables` is the folder that the note vouches for."""
    stamped = note | {"code": code(), "parts": parts(tables)}
    storage(location).write(location, json.dumps(stamped).encode())


def find(location: str, tables: str) -> Row | None:
    if not storage(location).exists(location):
        return None
    try:
        note = json.loads(read(location))
        return note if note["code"] == code() and note["parts"] == parts(tables) else None
    except (OSError, ValueError, TypeError, KeyError):
        return None


def parts(folder: str) -> dict[str, int]:
    """The size of each Parquet file, by its path from that folder."""
    store = storage(folder)
    files = store.walk(folder) if store.exists(folder) else ()
    return {
        file.location.removeprefix(f"{store.locate(folder)}/"): file.size
        for file in files
        if file.location.endswith(".parquet")
    }
