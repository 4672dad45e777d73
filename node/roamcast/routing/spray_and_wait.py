"""Spray and Wait (Spyropoulos, Psounis and Raghavendra, 2005). The baseline for bounded copies.

An event starts with a number of `copies`. A holder of more than one hands half to a neighbour that
has none, or without `binary` just one. A holder of one waits until it meets a subscriber.

Departures:
- An event is for every node whose filter matches, so a copy that was delivered waits for the next.
- A full buffer drops its oldest copy.
"""

from roamcast.routing.dtn import Dtn


class SprayAndWait(Dtn):
    options = {
        "jitter": (30, 0, 1000),
        "hello": (1000, 100, 60_000),
        "copies": (24, 1, 255),
        "binary": (True, False, True),
    }

    def tickets(self) -> int:
        copies: int = self.stack.options["copies"]
        return copies

    def split(self, tickets: int) -> tuple[int, int]:
        theirs = tickets // 2 if self.stack.options["binary"] else int(tickets > 1)
        return theirs, tickets - theirs


PROTOCOL = SprayAndWait
