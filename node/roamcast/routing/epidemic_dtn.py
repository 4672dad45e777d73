"""Epidemic routing (Vahdat and Becker, 2000). The baseline for delivery across gaps.

Nodes that meet compare what they hold, and each takes all that it lacks. A hop count limits how far
a copy goes: with one hop left, it goes only to a subscriber. A full buffer drops its oldest copy.

Departures:
- An event is for every node whose filter matches, so a copy that was delivered goes on spreading.
- The summary vector is a list of names, sent a frame at a time, and not a bit vector.
- Neighbours that stay together offer each other every new event, and don't wait to meet anew.
"""

from roamcast.routing.dtn import Dtn


class EpidemicDtn(Dtn):
    options = {"jitter": (30, 0, 1000), "hello": (1000, 100, 60_000), "hops": (100, 1, 255)}

    def tickets(self) -> int:
        hops: int = self.stack.options["hops"]
        return hops

    def split(self, tickets: int) -> tuple[int, int]:
        return tickets - 1, tickets


PROTOCOL = EpidemicDtn
