"""Says how much of the heap is in use, and what the tables hold."""

import gc

import air


def start(node):
    air.census = lambda: census(node)


def census(node):
    gc.collect()
    stack = node.stacks[0]
    layer = stack.link
    router = stack.router
    gradients = router.gradients.table.active
    chance = router.chance
    fragments = layer._fragments
    link = node.links[0]
    print(
        "census",
        gc.mem_alloc(),
        gc.mem_free(),
        air.stand_ins,
        node.limits.percent,
        node.journal.drops.get("low_memory", 0),
        node.journal.counters.get("delivered", 0),
        node.journal.counters.get("reports", 0) + node.journal.drops.get("report_failed", 0),
        len(node.subscriptions.table),
        len(node.subscriptions.delivered.shared.entries),
        min(len(stack.seen.entries), len(node.twins.boots)),
        len(stack.overlay.peers),
        len(layer.neighbours.strangers),
        len(gradients),
        min([len(each.offers) for each in gradients.values()] or [0]),
        min(len(router.custody.jobs.order), len(chance.heard) if chance else 0),
        len(stack.recovery.cache),
        min(2 * len(link.control), len(link.data)),  # filters leave half of that queue free
        min(len(fragments.incoming), len(fragments.outgoing)) if fragments else 0,
        len(node.on_demand.kept.store.held) if node.on_demand.kept else 0,
        node.on_demand.kept.store.size if node.on_demand.kept else 0,
    )
