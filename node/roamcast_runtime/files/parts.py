"""A folder of files that are on their way, each named by its hash so that it can be resumed."""

import os

from roamcast.errors import Refused
from roamcast_runtime.spool import Spool


def free_bytes(folder: str) -> int:
    disk = os.statvfs(folder)
    return disk[1] * disk[4]


def size_of(path: str) -> int:
    """-1 if there is no such file."""
    try:
        return os.stat(path)[6]
    except OSError:
        return -1


class Parts:
    def __init__(self, folder: str, reserve: int, most_idle: int) -> None:
        """`reserve` is the bytes to leave free. Past `most_idle` unused parts, the oldest goes."""
        self.folder = folder
        self.reserve = reserve
        self.most_idle = most_idle
        self.open: dict[Spool, int] = {}  # each with the size that it will have

    def begin(self, name: str, size: int) -> Spool:
        """Raises `Refused` if it wouldn't fit, beside those that are under way."""
        path = self.folder + "/" + name
        used = [path] + [spool.path for spool in self.open]
        paths = [self.folder + "/" + each for each in os.listdir(self.folder)]
        idle = sorted([(os.stat(each)[8], each) for each in paths if each not in used])
        needed = size - max(size_of(path), 0) + self.reserve
        needed += sum([whole - spool.size() for spool, whole in self.open.items()])
        room = free_bytes(self.folder) + sum([size_of(each) for _, each in idle])
        if needed > room:
            raise Refused("no room: it lacks %d bytes of storage" % (needed - room))
        while idle and (len(idle) > self.most_idle or needed > free_bytes(self.folder)):
            os.remove(idle.pop(0)[1])
        spool = Spool(path)
        self.open[spool] = size
        return spool

    def end(self, spool: Spool, keep: bool) -> None:
        del self.open[spool]
        try:
            spool.close()
            if not keep:
                os.remove(spool.path)
        except OSError:  # what is left is an idle part, and goes in its turn
            return
