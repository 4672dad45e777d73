"""One run of a board under a load, and what it showed."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .crowd import FEW, Crowd
from .files import Files
from .fleet import Fleet
from .neighbours import LIMITS
from .process import MICROPYTHON, TABLES, Board, bits
from .update import Updating

FOR_THE_APP = 8 * 1024
AMPLE_KB = 288  # and yet so little that the tables keep the sizes of the board profile
IN_MEMORY = "/dev/shm"  # the board saves a file for each delivery, and a disk would set the pace


class Load(NamedTuple):
    neighbours: type
    app: str
    subscriptions: int  # that the app makes
    fills: set[str]  # tables
    frames: int  # that it takes to fill them
    target_kb: int


_FOR_ALL = {"transfers", "kept", "kept_bytes"}
LOADS = {
    "few": Load(Crowd, "patterns.py", FEW, set(), 600, 80),
    "fleet": Load(Fleet, "sensor.py", 1, {"sources", "cache"}, 600, 96),
    "files": Load(Files, "files.py", 2, {"sources", "cache"}, 300, 96),
    "update": Load(Updating, "updated.py", 1, {"sources", "cache"}, 1200, 128),
    "crowd": Load(Crowd, "patterns.py", LIMITS.subscriptions, set(TABLES) - _FOR_ALL, 1500, 96),
    "all": Load(Crowd, "patterns.py", LIMITS.subscriptions, set(TABLES), 1500, 128),
}


@dataclass
class Outcome:
    bits: int  # of the interpreter
    frames: int  # that the board was sent
    rounds: int
    full: int  # rounds with a moment at which all of the load's tables were at their caps
    most_used: int  # bytes of heap after a collection, at the end of a round
    stand_ins: int  # of those, for modules that a board has built in or doesn't need
    least_free: int
    percent: int  # of the board profile's caps, that the tables had in the end
    shed: int  # events and frames that were dropped for lack of memory
    delivered: int  # events, to the app
    growth: int  # of `most_used`, from the middle third of the rounds to the last
    reports: int  # of telemetry that fell due, though the board may be too busy to send them
    relayed: list[str]  # kinds of delivery, or of update that it took
    files: int  # that the board has taken and sent back
    short: dict[str, int]  # the tables that were below their caps even in the fullest moment

    def leaves_room(self):
        return bool(self.full) and not self.shed and self.least_free >= FOR_THE_APP


def growth(peaks):
    """The first third is left out, since the tables are still filling."""
    third = max(1, len(peaks) // 3)
    return max(peaks[-third:]) - max(peaks[-2 * third :][:third])


def run(image, name, frames, heap_kb, in_place=False, micropython=MICROPYTHON):
    """Raises `Failed` if the board stops. `in_place` runs the code from a ROMFS.

    With `frames` None, it lasts until the load's tables have filled.
    """
    load = LOADS[name]
    frames = frames or load.frames
    caps = {table: getattr(LIMITS, table) for table in TABLES if table in load.fills}
    shortfalls = []
    peaks = []
    with (
        tempfile.TemporaryDirectory(dir=IN_MEMORY) as folder,
        Board(
            image, Path(folder), heap_kb, in_place, load.app, load.subscriptions, micropython
        ) as board,
    ):
        neighbours = load.neighbours(board, name)
        while not peaks or neighbours.frames < frames:
            neighbours.round()
            moments = [
                {table: each.sizes[table] for table in caps if each.sizes[table] < caps[table]}
                for each in board.censuses
            ]
            shortfalls.append(min(moments, key=len))
            peaks.append(max(board.censuses, key=lambda each: each.used))
            last = board.censuses[-1]
            board.censuses.clear()
    used = [each.used for each in peaks]
    return Outcome(
        bits=bits(micropython),
        frames=neighbours.frames,
        rounds=neighbours.rounds,
        full=shortfalls.count({}),
        most_used=max(used),
        stand_ins=last.stand_ins,
        percent=last.percent,
        shed=last.shed,
        delivered=last.delivered,
        least_free=min(each.free for each in peaks),
        growth=growth(used),
        reports=last.reports,
        relayed=sorted(neighbours.relayed),
        files=neighbours.files,
        short=min(shortfalls, key=len),
    )
