"""The main loop of a board that is a node: the driver, the radio, the user's app and their care."""

import asyncio
import gc
import sys
import time

import machine

from roamcast.link import Link
from roamcast.node import Node
from roamcast_firmware.heap import FOR_UPDATES, Heap
from roamcast_firmware.log import Log
from roamcast_firmware.radio import MTU, Radio
from roamcast_firmware.store import Store
from roamcast_runtime.ccm import Cipher
from roamcast_runtime.clock import Clock
from roamcast_runtime.driver import Driver
from roamcast_runtime.topics import UPDATE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast_firmware.stage import Trial
    from roamcast_runtime.agent import Agent

_FLUSH_S = 10
_RECORDS_PER_KB = 11  # a trial's take about 75 bytes, and the log frees an eighth at a time
_RELAY_S = 60  # after the app has failed, so that a broken app doesn't cost the mesh a relay


def run(
    radio: Radio, config: "dict[str, Any]", feed: "Callable[[], None]", trial: "Trial | None"
) -> None:
    global _assemble, _retire, _start_agent
    driver, agent, heap, log = _assemble(radio, config, feed)
    del _assemble, _retire, _start_agent  # for their heap
    node = driver.node

    async def listen() -> None:
        async for sender, frame in radio.espnow:
            if frame and len(frame) > MTU:  # not ours, and opening it would take much heap
                node.drop("malformed")
            elif frame and heap.admits():  # copied, for the radio fills the same buffer again
                driver.receive(radio.link, bytes(frame), None, radio.signal(sender))

    async def care() -> None:
        seconds = counted = 0
        while True:
            due: object = trial
            for notice in node.notices.table.values():
                if notice.topic >= UPDATE and notice.live() and heap.free() >= FOR_UPDATES:
                    due = True
            if due and not node.notices.updates:
                from roamcast_firmware.updates import start

                start(driver, feed, trial, log)
            await asyncio.sleep(1)
            feed()
            if not seconds:
                print("roamcast: node %d is up" % node.id)
            seconds += 1
            lost = radio.check()
            for _ in range(lost - counted):
                node.drop("radio_overrun")
            counted = lost
            if not seconds % _FLUSH_S:
                driver.flush(retry=True)
                if log:
                    log.flush()
            heap.tick()

    async def together() -> None:
        await asyncio.gather(driver.run(), listen(), care(), _run_app(driver, agent, trial))

    try:
        asyncio.run(together())
    except Exception as error:
        radio.espnow.active(False)  # frees its buffer, so that there is memory to log this
        node.note("fault", {"error": repr(error)[:200]})
        raise
    finally:
        if log:  # but not the saves, which may be half made
            log.write(node.records)
            log.flush()


def _assemble(
    radio: Radio, config: "dict[str, Any]", feed: "Callable[[], None]"
) -> "tuple[Driver, Agent, Heap, Log | None]":
    radio.link = Link("espnow", MTU)
    store = Store(feed)
    heap = Heap(radio)
    node = Node(
        config["id"],
        [radio.link],
        radio,
        0,
        config["stack"],
        config["options"],
        "board",
        [Cipher(bytes.fromhex(key)) for key in config["keys"]],
        store.load(),
        config["log"],
    )
    node.note("reset", {"cause": machine.reset_cause()})
    log = Log(config["log_kb"], node.drop) if config["log"] != "off" else None
    clock = Clock(time.ticks_ms, time.ticks_diff)  # type: ignore[attr-defined]
    driver = Driver(node, [radio], clock, store.save, log.write if log else None)
    heap.watch(driver)
    agent = _start_agent(node, store, config["log_kb"] if log else 0)
    _retire(radio, radio.link, heap, driver, agent, node, node.context, node.journal)
    _retire(node.shared, node.notices, node.subscriptions, node.publisher, node.twins)
    _retire(store, node.storage, node.limits, node.subscriptions.delivered, clock, log or clock)
    _retire(node.on_demand, node.arrivals, node.running)
    config.clear()  # for its heap
    return driver, agent, heap, log


def _retire(*parts: "Any") -> None:
    """Frees the code that set up parts of which there is only ever one. `del` wouldn't."""
    for part in parts:
        for method in ("__init__", "_restore", "restore", "watch"):
            if callable(getattr(type(part), method, None)):
                setattr(type(part), method, None)


def _start_agent(node: Node, store: Store, log_kb: int) -> "Agent":
    from roamcast_runtime.agent import Agent

    def sensors() -> "dict[str, Any]":
        gc.collect()
        free = gc.mem_free() // 1024  # type: ignore[attr-defined]
        readings = {"free": free, "log_room": log_kb * _RECORDS_PER_KB}
        app = sys.modules.get("app")
        if app and hasattr(app, "sensors"):
            readings.update(app.sensors())
        readings.update(__import__("roamcast_image").read())  # see versions.py
        return readings

    return Agent(node, sensors, store.load())


async def _run_app(driver: Driver, agent: "Agent", trial: "Trial | None") -> None:
    try:
        agent.app = app = __import__("app")
        agent.apply_settings()
        await app.main(driver)
    except MemoryError:
        raise
    except Exception as error:
        if str(error) != "no module named 'app'":
            sys.print_exception(error)  # type: ignore[attr-defined]
            if trial:
                trial.fail(error)
            await asyncio.sleep(_RELAY_S)
            raise
