"""The cap of every table in the core, for a Linux host and for a board."""


class Limits:
    def __init__(self, name: str) -> None:
        self.name = name
        self.resize(100)

    def resize(self, percent: int) -> None:
        """A board's firmware fits the tables to its heap. They never outgrow a host's."""

        self.percent = percent

        def fixed(host: int, board: int) -> int:
            """For what other nodes rely on, and what takes flash."""
            return board if self.name == "board" else host

        def cap(host: int, board: int) -> int:
            return fixed(host, min(max(board * percent // 100, 1), host))

        self.event_bytes = fixed(4096, 1024)  # an event's encoded attributes
        self.subscriptions = max(cap(4096, 16), 16)  # made on this node
        self.publishers = fixed(16384, 256)  # whose delivered events are remembered
        self.sources = cap(4096, 32)  # whose passing events are remembered
        self.reorder = fixed(8192, 128)  # events by which one may trail its publisher's newest
        self.reorder_fast = fixed(8192, 4096)  # and for the few publishers that need more
        self.series = cap(16384, 16)  # of a subscription and a publisher, or a `latest` name
        self.requests = cap(4096, 8)  # of this node, that wait for replies
        self.lag = fixed(2, 25)  # ms for which a frame may have waited before the node sees it
        self.kept = fixed(8192, 64)  # events held for subscribers that are away
        self.kept_bytes = fixed(4 << 20, 4096)
        self.receipt_bytes = cap(4 << 20, 6144)  # shared among them, for who has had each
        self.files = fixed(32, 2)  # that are served or fetched, and as many that are relayed
        self.pages = fixed(32, 2)  # of each, in memory
        self.checkpoint = fixed(10_000, 60_000)  # ms between saves of kept events' running time

        self.neighbours = cap(128, 24)  # over all links of a stack
        self.strangers = cap(128, 4)  # being challenged
        self.queue = cap(1024, 32)  # messages of each priority that wait for a link
        self.transfers = cap(64, 3)  # fragmented messages, in each direction
        self.airtime_percent = 50  # of each link, over any stretch longer than a burst

        self.window = max(cap(128, 4), 2)  # events in flight before `publish` has to wait
        self.subscribers = cap(128, 24)  # other nodes with routes in use, or that want one event
        self.offers = cap(128, 6)  # next hops remembered toward each of them
        self.subscriber_bytes = cap(256 << 10, 16 << 10)  # for the others' routes and filters
        self.passed_bytes = cap(64 << 10, 1280)  # for the keys of events that went by chance
        self.cuts = fixed(1024, 128)  # clues of the filters that there was no room for
        self.interest_bytes = fixed(1024, 96)  # one node's filters; more are widened
        self.patterns = cap(1024, 24)  # in a subscription-forwarding table
        self.custody = cap(1024, 12)  # events that a router carries, or lately carried: 3 windows
        self.recent = cap(16384, 32)  # own events that a new subscriber can still be sent
        self.recent_bytes = cap(16 << 20, 4096)
        self.cache = cap(256, 12)  # events that a recovery can hand out again
        self.history = fixed(8192, 16)  # the most that an epidemic recovery may be told to cache


PROFILES = {name: Limits(name) for name in ("host", "board")}
