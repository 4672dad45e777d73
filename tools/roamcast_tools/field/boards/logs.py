"""A board's compact log (see `roamcast_firmware.log`), as the JSON Lines of every other node."""

import io
import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cbor2

from roamcast.errors import Refused
from roamcast.records import SHARED
from roamcast_host.files import write_whole
from roamcast_host.logs import encode
from roamcast_tools.field.boards.console import connect

FOLDER = "node/log"
VERSION = 1
_TRIAL_MARK = ".trial"

Record = dict[str, Any]


class Fetched(NamedTuple):
    nodes: list[int]  # more than one if the board's id was changed
    boots: int
    records: int


def fetch_logs(port: str, out: Path) -> Fetched:
    """Adds a board's log to `out/nodes/ID/log/BOOT.jsonl`. The board keeps it, and restarts."""
    with connect(port) as console:
        if not console.exists(FOLDER):
            raise Refused("this board has no Roamcast log: `roamcast flash` makes it a node")
        listed = console.sizes(FOLDER)
        names = sorted(filter(str.isdecimal, listed), key=int)
        files = {}
        for number, name in enumerate(names, 1):
            logging.info("%s: reading log file %d of %d", port, number, len(names))
            files[name] = console.read(f"{FOLDER}/{name}")
        fetched = _save(files, port, out)
        for name in listed:
            if name.endswith(_TRIAL_MARK):  # those files may now make room like any other
                console.run(f"os.remove({f'{FOLDER}/{name}'!r})")
    return fetched


def _save(files: dict[str, bytes], port: str, out: Path) -> Fetched:
    boots: dict[tuple[int, str], list[Record]] = defaultdict(list)
    for name, data in files.items():
        for record in read_log(data, f"{port}: {FOLDER}/{name}"):
            boots[record["node"], record["boot"]].append(record)
    for (node, boot), records in boots.items():
        merge(out / "nodes" / str(node) / "log" / f"{boot}.jsonl", records)
    count = sum(len({record["n"] for record in records}) for records in boots.values())
    return Fetched(sorted({node for node, _ in boots}), len(boots), count)


def read_log(data: bytes, name: str = "the log") -> Iterator[Record]:
    """The records in one file. Damage costs the rest of it, with a warning."""
    stream = io.BytesIO(data)
    shared: Record = {}
    shapes: list[list[str]] = []
    while (start := stream.tell()) < len(data):
        try:
            item = cbor2.load(stream)
            if isinstance(item, dict):
                shared, shapes = _header(item), []
            elif isinstance(item, list) and isinstance(item[0], str):
                shapes.append(item)
            else:
                fields = dict(zip(shapes[item[0]], item[1:], strict=True))
                first = {"n": int(fields["n"]), "t": int(fields["t"]), "type": fields["type"]}
                record = {key: shared[key] for key in SHARED} | first | fields
                encode(record)  # damage can make values that JSON doesn't have
                yield record
        except _Newer:
            raise Refused("its log is in a newer format: upgrade Roamcast") from None
        except (cbor2.CBORError, LookupError, TypeError, ValueError, OverflowError):
            logging.warning("%s: skipped %d damaged bytes at its end", name, len(data) - start)
            return


class _Newer(Exception):
    pass


def _header(item: Record) -> Record:
    if item["format"] > VERSION:
        raise _Newer
    # These two become a path.
    if type(item["node"]) is not int or not re.fullmatch("[0-9a-f]{16}", item["boot"]):
        raise ValueError
    return item


def merge(path: Path, records: list[Record]) -> None:
    """Keeps what an earlier fetch brought, which the board may since have written over."""
    lines = {}
    if path.exists():
        try:
            earlier = path.read_text(encoding="utf-8").splitlines()
            lines = {int(json.loads(line)["n"]): line + "\n" for line in earlier}
        except (ValueError, LookupError, TypeError):
            raise Refused(f"{path} is damaged: move it away, and fetch again") from None
    for record in records:
        if not (record.get("restated") and record["n"] in lines):  # a copy only fills a gap
            lines[record["n"]] = encode(record)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, [lines[number].encode() for number in sorted(lines)])
