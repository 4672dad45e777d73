"""The tables of subscription forwarding and of the tree overlays, with the limits that cap them."""

from operator import attrgetter

# By class name, so that a subclass is held to its parents' tables too.
_TABLES = {
    "Forwarding": {"relayed.entries": "sources"},
    "Dispatcher": {
        "patterns.table": "patterns",
        "channels.channels": "neighbours",
        "widened": "neighbours",
    },
    "_Horizon": {"leaves": "neighbours"},
    "Timed": {"pending": "neighbours"},
    "Notified": {"flushes.seen": "neighbours"},
    "Withholding": {"withheld": "neighbours"},
    "Path": {"ignored": "neighbours", "flushes.seen": "neighbours"},
    "GivenTree": {"blocked": "neighbours"},
    "WiTree": {"confirmed": "neighbours", "serials": "neighbours"},
    "Addressed": {"rpc.waiting": "queue", "rpc.watched": "neighbours"},
    "Propagation": {
        "branches": "patterns",
        "relayed.entries": "sources",
        "channels.channels": "neighbours",
        "filters.decoded": "neighbours",
        "filters.unions": "neighbours",
    },
    "Multipath": {"probes.estimators": "neighbours", "channels.channels": "neighbours"},
    "MultipathOverIp": {
        "discovery.rpc.waiting": "queue",
        "discovery.refused": "queue",
        "discovery.families": "neighbours",
        "discovery.traces.known": "queue",
        "discovery.traces.waiting": "queue",
    },
    "DHTree": {"ring.members": "queue"},
}


def tree_sizes(stack):
    """The name, size and limit of each."""
    owners = [stack.overlay, stack.router, *getattr(stack.router, "dispatchers", ())]
    return [
        (path, len(attrgetter(path)(owner)), limit)
        for owner in owners
        for kind in type(owner).__mro__
        for path, limit in _TABLES.get(kind.__name__, {}).items()
    ]
