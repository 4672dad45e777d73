"""The board's half of `roamcast selftest`, which brings this along and takes it away again.

It runs nodes of its own, which store nothing. Each function returns figures for the report.
"""

import asyncio
import gc
import time

from roamcast.link import Link
from roamcast.node import Node, take
from roamcast_firmware.radio import MTU, Radio
from roamcast_runtime.ccm import Cipher
from roamcast_runtime.clock import Clock
from roamcast_runtime.driver import Driver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PINGS = 10
_PAYLOAD = bytes(64)
_STEP_MS = 10
_STEPS = 300  # for two nodes in memory to meet, or to answer
_MEET_S = 15
_ANSWER_S = 2
_ticks: "Any" = time  # which has more functions on a board


def _node(number: int, radio: Radio, key: bytes) -> Node:
    link = Link("espnow", MTU)
    return Node(number, [link], radio, 0, profile="board", ciphers=[Cipher(key)], log="off")


def _event(kind: str, number: int) -> "dict[str, Any]":
    return {"kind": kind, "n": number, "payload": _PAYLOAD}


def _since(start: int) -> int:
    microseconds: int = _ticks.ticks_diff(_ticks.ticks_us(), start)
    return microseconds


def heap(radio: Radio, key: bytes) -> "dict[str, int]":
    """What is free beside Wi-Fi, the core and a node with one subscription."""
    node = _node(1, radio, key)
    node.subscribe("kind = 'ping'", 0)
    gc.collect()
    return {"heap_free": gc.mem_free(), "wifi_free": radio.room()}  # type: ignore[attr-defined]


class _Pair:
    """Two nodes that hand each other frames, on a clock that skips the waiting."""

    def __init__(self, radio: Radio, key: bytes) -> None:
        self.asker = _node(1, radio, key)
        self.answerer = _node(2, radio, key)
        self.asker.subscribe("kind = 'pong'", 0)
        self.answerer.subscribe("kind = 'ping'", 0)
        self.now = 0
        self.sending: list[int] = []  # µs for each frame with an event
        self.receiving: list[int] = []

    def step(self) -> None:
        self.now += _STEP_MS
        for sender, receiver in ((self.asker, self.answerer), (self.answerer, self.asker)):
            if sender.deadline() <= self.now:
                sender.advance(self.now)
            link = sender.links[0]
            due = link.due()
            start = _ticks.ticks_us()
            pulled = due is not None and due <= self.now and sender.transmit(link, self.now)
            if pulled:
                sent = _since(start)
                receiver.receive(receiver.links[0], pulled[0], self.now)
                if receiver.deliveries:
                    self.receiving.append(_since(start) - sent)
                    self.sending.append(sent)
                    return

    def carry(self, sender: Node, receiver: Node, event: "dict[str, Any]") -> bool:
        sender.publish(event, self.now)
        for _ in range(_STEPS):
            self.step()
            if receiver.deliveries:
                return bool(take(receiver.deliveries)[0].attrs == event)
        return False


def in_memory(radio: Radio, key: bytes) -> "dict[str, Any]":
    """The µs of each frame, and of each round trip that was completed."""
    pair = _Pair(radio, key)
    for _ in range(_STEPS):
        pair.step()
    trips = []
    for number in range(_PINGS):
        start = _ticks.ticks_us()
        there = pair.carry(pair.asker, pair.answerer, _event("ping", number))
        if there and pair.carry(pair.answerer, pair.asker, _event("pong", number)):
            trips.append(_since(start))
    return {"send": pair.sending, "receive": pair.receiving, "trips": trips, "pings": _PINGS}


def on_air(radio: Radio, key: bytes, asks: bool) -> "dict[str, Any]":
    """One board asks and the other answers, each through the driver, as a node's app would."""
    node = _node(1 + asks, radio, key)
    radio.link = node.links[0]
    driver = Driver(node, [radio], Clock(_ticks.ticks_ms, _ticks.ticks_diff))

    async def listen() -> None:
        async for sender, frame in radio.espnow:
            if frame and len(frame) <= MTU:
                driver.receive(radio.link, bytes(frame), None, radio.signal(sender))

    async def together() -> list[int]:
        tasks = [asyncio.create_task(driver.run()), asyncio.create_task(listen())]
        trips = await (_ask(driver) if asks else _answer(driver))
        for task in tasks:
            task.cancel()
        return trips

    trips = asyncio.run(together())
    status = node.status()
    # Not only those of peers: the other board may have finished, and been given up.
    signals = [neighbour.signal for neighbour in node.stacks[0].link.neighbours.all()]
    return {"trips": trips, "pings": _PINGS, "signals": signals, "drops": status["drops"]}


async def _ask(driver: Driver) -> list[int]:
    pongs = await driver.subscribe("kind = 'pong'")

    async def ping(number: int) -> None:
        await driver.publish(_event("ping", number))
        async for pong in pongs:
            if pong.attrs["n"] == number:
                return

    async def answered(number: int, seconds: int) -> bool:
        try:
            await asyncio.wait_for(ping(number), seconds)
            return True
        except asyncio.TimeoutError:  # noqa: UP041 (MicroPython has no built-in one)
            return False

    for _ in range(_MEET_S):
        if await answered(0, 1):  # not timed, since it waits for the two to meet
            break
    else:
        return []
    trips = []
    for number in range(1, _PINGS + 1):
        start = _ticks.ticks_us()
        if await answered(number, _ANSWER_S):
            trips.append(_since(start))
    await answered(-1, _ANSWER_S)
    return trips


async def _answer(driver: Driver) -> list[int]:
    """Until the pings stop. The last has the number -1."""
    pings = await driver.subscribe("kind = 'ping'")
    seconds = _MEET_S
    try:
        while True:
            number = (await asyncio.wait_for(pings.__anext__(), seconds)).attrs["n"]
            await driver.publish(_event("pong", number))
            if number < 0:
                seconds = 1
    except asyncio.TimeoutError:  # noqa: UP041
        return []
