"""Which table of the core each limit caps."""

from operator import attrgetter

from roamcast.wire.kinds import FRAGMENT
from tree_caps import tree_sizes

_NODE = {
    "subscriptions.table": "subscriptions",
    "subscriptions.delivered.shared.entries": "publishers",
    "subscriptions.newest.table": "series",
    "on_demand.kept.store.held": "kept",
    "on_demand.kept.known": "subscribers",
    "on_demand.kept.doubted": "subscribers",
    "twins.boots": "sources",
}
_CARRYING = {
    "subscribers.table": "subscribers",
    "returns.table": "kept",
    "contacts.table": "neighbours",
    "contacts.met": "neighbours",
    "visits": "neighbours",
}
_COPIES = {"store.held": "kept", "known": "subscribers"}
_STACK = {
    "seen.entries": "sources",
    "overlay.peers": "neighbours",
    "link.neighbours.table": "neighbours",
    "link.neighbours.strangers": "strangers",
    "link.fragments.incoming": "transfers",
    "link.fragments.outgoing": "transfers",
}
_EPIDEMIC = {"cache.own": "history", "cache.relayed": "history"}
_NUMBERED = dict(_EPIDEMIC, expected="sources", lost="sources")
_PROTOCOLS = {
    ("overlay", "graph"): {"watches": "neighbours"},
    ("overlay", "nhdp"): {"holds": "neighbours"},
    ("router", "adaptive"): {
        "gradients.table.active": "subscribers",
        "custody.jobs.table": "custody",
        "custody.jobs.order": "custody",
        "custody.jobs.flying": "custody",
        "custody.jobs.parked": "custody",
        "custody.jobs.newest": "custody",
        "source.history.entries": "recent",
    },
    ("router", "mpr"): {"relayed.entries": "sources", "around.lists": "neighbours"},
    ("router", "smf"): {"around.lists": "neighbours"},
    ("router", "mpl"): {"buffer.table": "recent", "buffer.order": "recent"},
    ("recovery", "push"): _EPIDEMIC,
    ("recovery", "pull"): _NUMBERED,
    ("recovery", "source"): dict(_NUMBERED, routes="sources"),
    ("recovery", "pull-source"): dict(_NUMBERED, routes="sources"),
    ("recovery", "digest"): {"cache": "cache"},
}


def _adaptive_sizes(router):
    table, cut, chance = router.gradients.table, router.gradients.cut, router.chance
    sizes = [("offers", len(each.offers), "offers") for each in table.active.values()]
    if table.quiet:
        sizes.append(("quiet", sum(map(len, table.quiet.strings)), "subscriber_bytes"))
    if cut:
        sizes.append(("cuts", len(cut.until) - 1, "cuts"))  # one more stands for all events
    if chance:
        sizes.append(("chance.keys", len(chance.newer + chance.older) - 10, "passed_bytes"))
        sizes.append(("chance.heard", len(chance.heard), "custody"))
    return sizes


def overflows(node):
    """The tables that are over their caps, with their sizes."""
    made = node.on_demand
    kept = made.make_kept()
    owners = [(node, _NODE)]
    if node.arrivals.order:
        owners.append((node.arrivals.order, {"held": "custody", "queues": "custody"}))
    if made.carrying:
        owners.append((made.carrying, _CARRYING))
        if made.carrying.cargo.copies:
            owners.append((made.carrying.cargo.copies, _COPIES))
    if made.requests:
        owners.append((made.requests, {"open": "requests"}))
    if files := made.files:
        owners.append((files, {"copies": "files", "relays": "files"}))
        owners += [(flow, {"pages": "pages"}) for flow in files.copies + files.relays]
    for stack in node.stacks:
        owners.append((stack, _STACK))
        if stack.link.second_try:
            owners.append((stack.link.second_try, {"watched": "custody"}))
        for (layer, protocol), tables in _PROTOCOLS.items():
            if stack.options[layer] == protocol:
                owners.append((getattr(stack, layer), tables))
    sizes = [
        (path, len(attrgetter(path)(owner)), limit)
        for owner, tables in owners
        for path, limit in tables.items()
    ]
    sizes += [size for stack in node.stacks for size in tree_sizes(stack)]
    for stack in node.stacks:
        if stack.options["router"] == "adaptive":
            sizes += _adaptive_sizes(stack.router)
    sizes.append(("kept bytes", sum(len(held.body) for held in kept.store.held), "kept_bytes"))
    copies = made.carrying.cargo.carried() if made.carrying else []
    sizes.append(("carried bytes", sum(len(held.body) for held in copies), "kept_bytes"))
    for link in node.links:
        for queue in (link.control, link.data):
            # Fragments take the place of one message, and count as that one.
            sizes.append(("queue", sum(message.kind != FRAGMENT for message in queue), "queue"))
    return {path: size for path, size, limit in sizes if size > getattr(node.limits, limit)}
