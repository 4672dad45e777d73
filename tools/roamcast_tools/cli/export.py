"""Write the events that a gateway has stored as CSV, JSON Lines or Parquet, oldest first.

The gateway may be running. Telemetry and trial events are left out unless the filter names the
attribute `roamcast`. A TIME is one such as 2026-05-01T12:00, or an age such as 15m, 2h or 7d.

Examples:
    roamcast export --out readings.csv --filter "kind = 'temp'" --since 7d
    roamcast export --out health.parquet --filter "roamcast = 'telemetry'"
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from roamcast.errors import Refused
from roamcast_gateway import database
from roamcast_gateway.export import WRITERS, Events
from roamcast_gateway.search import Query
from roamcast_host.protocol import state_folder
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import whole
from roamcast_tools.common.terminal import Progress, say


def configure(parser: Parser) -> None:
    add = parser.add
    add("--out FILE", "a new file (default: standard output)")
    add("--format", "what to write (default: by the file's ending, else jsonl)", choices=WRITERS)
    add("--filter FILTER", "only the events that match", default="")
    add("--source ID", "only this node's events", type=whole())
    add("--since TIME", "only those from this time on", default="")
    add("--until TIME", "only those before this time", default="")
    add("--state")


def run(args: argparse.Namespace) -> int:
    query = Query.read(args.filter, args.source, args.since, args.until)
    format = args.format or (args.out.suffix[1:].lower() if args.out else "jsonl")
    if format not in WRITERS:
        raise Refused(f"can't tell a format from {args.out}: give --format {', '.join(WRITERS)}")
    if format == "parquet" and not args.out and sys.stdout.isatty():
        raise Refused("Parquet is not text: give --out FILE")
    with (
        database.reading(Path(state_folder(args.state), database.FILE)) as db,
        Progress() as progress,
    ):

        def events() -> Iterator[database.Stored]:
            stored = database.in_time_order(db, query.since_ms, query.until_ms)
            for read, event in enumerate(stored):
                if args.out and read % 1000 == 0:
                    progress.show(f"read {read:,} events")
                if query.wants(event):
                    yield event

        if args.out:
            count = _write_file(args.out, format, events)
        else:
            count = WRITERS[format](events, sys.stdout.buffer)
    say(f"exported {count} events")
    return 0


def _write_file(path: Path, format: str, events: Events) -> int:
    try:
        file = path.open("xb")
    except FileExistsError:
        raise Refused(f"{path} exists already: remove it, or give another --out") from None
    except OSError as error:
        raise Refused(f"can't write {path}: {error.strerror}") from None
    try:
        with file:
            return WRITERS[format](events, file)
    except BaseException as error:
        path.unlink()  # a part would pass for the whole
        if isinstance(error, OSError) and error.strerror:
            raise OSError(f"can't write {path}: {error.strerror}") from None
        raise
