"""An app that subscribes, keeps events when told to, and counts what the tables hold."""

import asyncio
import gc
import os

import air


async def main(driver):
    air.census = lambda: census(driver.node)
    taken = []
    for number in range(int(os.getenv("SUBSCRIPTIONS"))):
        wanted = f"patterns CONTAINS {number} OR patterns CONTAINS {500 - number}"
        taken.append(await driver.subscribe(wanted))
    await asyncio.gather(read(taken[0]), obey(driver, taken[1]))


async def read(subscription):
    async for _ in subscription:
        pass


async def obey(driver, orders):
    """Publishes what it is told to, for as long as it is taken."""
    async for order in orders:
        try:
            for _ in range(order.attrs["times"]):
                values = {"patterns": [100], "payload": bytes(order.attrs["bytes"])}
                await driver.publish(values, order.attrs["keep"], False)
        except Exception as error:
            if type(error).__name__ != "Busy":
                raise


def census(node):
    gc.collect()
    stack = node.stacks[0]
    layer = stack.link
    router = stack.router
    gradients = router.gradients.table
    fragments = layer._fragments
    link = node.links[0]
    print(
        "census",
        gc.mem_free(),
        len(node.subscriptions.table),
        len(node.subscriptions.delivered.shared.entries),
        min(len(stack.seen.entries), len(router.chance.spread.entries), len(node.twins.boots)),
        len(stack.overlay.peers),
        len(layer.neighbours.strangers),
        len(gradients),
        min([len(each.offers) for each in gradients.values()] or [0]),
        min(len(router.custody.jobs.order), len(router.chance.heard)),
        len(stack.recovery.cache),
        min(len(link.control), len(link.data)),
        min(len(fragments.incoming), len(fragments.outgoing)) if fragments else 0,
        len(node.kept.store.held) if node.kept else 0,
        node.kept.store.size if node.kept else 0,
    )
