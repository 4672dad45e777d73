"""The lines that one client has sent, until each has its answer.

They are answered in order. But while the first waits for a busy node, those behind it are read, so
that an urgent event or a reply can go ahead, and a `latest` event can replace an older one.
"""

import time
from collections import deque
from itertools import islice

from roamcast.errors import Busy, Refused
from roamcast_host.intake import Intake, Job
from roamcast_host.jsonform import parse
from roamcast_host.protocol import REQUEST_BYTES, VERSION, Message, NotStored


class Line:
    request: Message | None = None
    job: Job | None = None
    answer: Message | None = None  # of a job that has gone ahead

    def __init__(self, data: bytes, arrived: int) -> None:
        self.data = data
        self.arrived = arrived

    def read(self, intake: Intake) -> Message:
        if self.request is None:
            if len(self.data) > REQUEST_BYTES:
                raise Refused(f"a request is longer than {REQUEST_BYTES} bytes")
            request = parse(self.data.strip())
            if not isinstance(request, dict) or type(request.get("v")) is not int:
                raise Refused(f'a request is a JSON object with "v": {VERSION}')
            if request["v"] != VERSION:
                raise Refused(f'this node speaks "v": {VERSION}; for a later version, upgrade it')
            self.job = intake.job(request, self.arrived)
            self.request = request
        return self.request


class Pipeline:
    def __init__(self, intake: Intake) -> None:
        self.lines: deque[Line] = deque()
        self._intake = intake
        self._rest = bytearray()  # a line that has yet to end
        self._size = 0
        self._seen = 0  # the lines that have been read ahead
        self._barred = False  # whether the next is one that nothing may go ahead of
        self._urgent: deque[Line] = deque()

    def full(self) -> bool:
        return self._size > REQUEST_BYTES

    def add(self, data: bytes) -> None:
        self._rest += data
        if b"\n" not in data and len(self._rest) <= REQUEST_BYTES:
            return
        *lines, rest = bytes(self._rest).split(b"\n")
        if len(rest) > REQUEST_BYTES:
            lines, rest = [*lines, rest], b""
        self._rest = bytearray(rest)
        # Each has a time of its own, which says which of two `latest` events is the newer.
        for arrived, line in enumerate(lines, time.monotonic_ns() - len(lines)):
            if line.strip() or len(line) > REQUEST_BYTES:
                self.lines.append(Line(line, arrived))
                self._size += len(line)

    def pop(self) -> None:
        line = self.lines.popleft()
        self._size -= len(line.data)
        if self._seen:
            self._seen -= 1
        else:
            self._barred = False
        if self._urgent and self._urgent[0] is line:
            self._urgent.popleft()

    def clear(self) -> None:
        while self.lines:
            if job := self.lines[0].job:
                job.close()
            self.pop()
        self._rest.clear()

    def hurry(self) -> None:
        """Runs the urgent jobs, whose answers then wait for their turn."""
        self._read_ahead()
        while self._urgent:
            line = self._urgent[0]
            assert line.job
            try:
                line.answer = line.job.run()
            except (Busy, Refused, NotStored):  # a failure is told when its turn has come
                return
            self._urgent.popleft()

    def _read_ahead(self) -> None:
        for line in () if self._barred else islice(self.lines, self._seen, None):
            try:
                op = line.read(self._intake).get("op")
                self._barred = not (line.job or op in ("status", "drop"))
                if line.job:
                    line.job.queue()
            except Refused:
                self._barred = True
            if self._barred:
                return
            self._seen += 1
            if line.job and line.job.urgent:
                self._urgent.append(line)
