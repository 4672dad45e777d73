"""The events that a node carries, or lately carried, and which gives way when the table is full."""

from roamcast.wire.event import LIFETIME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.context import Context
    from roamcast.link import Message
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.event import Event


class Job:
    # A board's objects grow by half past twelve attributes of their own.
    own = False
    by_chance = False  # whether the event spreads that way too
    back: "Neighbour | None" = None  # for a reply, the next node on its way

    def __init__(self, event: "Event", own: bool) -> None:
        self.event = event
        if own:
            self.own = True
        self.taken: dict[bytes, int] = {}  # every subscriber so far, with the event's hops then
        self.pending: list[bytes] = []  # those that no other node has taken on yet
        self.relays: "dict[bytes, Neighbour]" = {}  # as last named
        self.queued: "tuple[Message, ...]" = ()
        self.prompt = False  # whether its relays were told to acknowledge at once
        self.aired = False  # whether its latest try has left the queue
        self.tries = 0
        self.began = self.sent = self.due = 0  # times


class Jobs:
    """All tables are by short key. Finished jobs stay while there is room, to know duplicates."""

    def __init__(self, node: "Context", withdrawn: "Callable[[bytes], bool]") -> None:
        self.node = node
        self.withdrawn = withdrawn  # whether a subscriber has said that it wants no more
        self.table: dict[bytes, Job] = {}
        self.order: list[Job] = []  # oldest first
        self.flying: dict[bytes, Job] = {}  # those that wait for an answer
        self.parked: dict[bytes, Job] = {}  # those that wait for a route
        self.newest: dict[bytes, Job] = {}  # by `latest`, not by key

    def full(self) -> bool:
        return len(self.order) >= self.node.limits.custody

    def open(self, event: "Event", own: bool, tags: list[bytes]) -> Job | None:
        if event.short in self.table:
            self.close(self.table[event.short], "custody_full")
        older = self.newest.get(event.latest)
        if older and event.replaces(older.event):
            self.close(older, "superseded")
        if self.full():
            spare = self.spare()
            if event.urgent and not spare:
                spare = min(self.order, key=lambda job: job.event.urgent)
            # One that would only wait for the same route is better left with its sender.
            if not spare or (
                not (own or event.urgent) and all(tag in spare.pending for tag in tags)
            ):
                self.node.drop("custody_full", event.name)
                return None
            self.close(spare, "no_route" if spare.event.short in self.parked else "displaced")
        job = self.table[event.short] = Job(event, own)
        self.order.append(job)
        if event.latest and not self.superseded(event):
            self.newest[event.latest] = job
        return job

    def superseded(self, event: "Event") -> bool:
        newer = self.newest.get(event.latest)
        return bool(newer and newer.event.replaces(event))

    def spare(self) -> Job | None:
        """The job to give up for room: the oldest finished, or else the oldest with no route."""
        spare = None
        for job in self.order:
            if not job.pending:
                return job
            if not spare and job.event.short in self.parked:
                spare = job
        return spare

    def rest(self, job: Job) -> None:
        """Stops sending and waiting."""
        for message in job.queued:
            message.withdraw()
        job.queued = ()
        self.flying.pop(job.event.short, None)
        self.parked.pop(job.event.short, None)

    def expire(self, now: int) -> None:
        for job in self.order[:]:
            event = job.event
            if now - event.born > min(event.life, LIFETIME - 1000):
                stranded = event.short in self.parked and not event.expires
                self.close(job, "no_route" if stranded else "expired")

    def needed(self, job: Job) -> bool:
        """Whether anybody would miss the event if the job ended now."""
        return not all(self.withdrawn(tag) for tag in job.pending)

    def close(self, job: Job, reason: str) -> None:
        if self.needed(job):
            self.node.drop(reason, job.event.name)
        job.pending = []
        self.rest(job)
        self.order.remove(job)
        del self.table[job.event.short]
        if self.newest.get(job.event.latest) is job:
            del self.newest[job.event.latest]
