"""Measures boards with today's code, whatever is installed on them.

The code goes to the folder in which `install` stages its files, runs from there at the prompt, and
is removed. Its nodes have a key of their own, so they join no network.
"""

import logging
import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from mpremote.transport import TransportError, TransportExecError

from roamcast.errors import Refused
from roamcast_tools.field import image
from roamcast_tools.field.boards import batch, install
from roamcast_tools.field.boards.console import Console, connect
from roamcast_tools.field.image import contents
from roamcast_tools.field.image.sources import Sources

_LEAST_HEAP = 24 * 1024  # an estimate: the log, telemetry, a few neighbours and a small app
_LEAST_WIFI = 4 * 1024  # twice that below which a node resets
_FOLDER_BYTES = 16 * 8192  # littlefs takes two blocks for each folder

# In the order of a node's start: Wi-Fi before the core.
_START_RADIO = """
import gc
gc.threshold(gc.mem_free() // 16)
sys.path.insert(0, {stage!r})
from roamcast_firmware.radio import Radio
radio = Radio({channel})
radio.send(b'roamcast selftest')
"""
_LOAD_CORE = "from roamcast_firmware.selftest import heap, in_memory, on_air"
_STOP_RADIO = "import network; network.WLAN(network.STA_IF).active(False)"


@dataclass
class Trips:
    sent: int
    answered: int
    median_ms: float | None


@dataclass
class Findings:
    """Of one board. A figure is None if the test didn't get that far."""

    port: str
    machine: str
    micropython: str
    heap_free: int | None = None  # bytes
    wifi_free: int | None = None
    send_ms: float | None = None  # the median for a frame
    receive_ms: float | None = None
    in_memory: Trips | None = None
    on_air: Trips | None = None
    signal: int | None = None  # dBm, of the other board
    drops: dict[str, int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def examine(ports: Sequence[str], channel: int) -> list[Findings]:
    """Raises `Refused` before any board is written to. A board's faults are among its findings."""
    batch.require_distinct(ports)
    sources = Sources(contents.PACKAGES)
    public = contents.PUBLIC | contents.protocols(contents.DEFAULT_STACKS) | contents.SELFTEST
    files = image.compile_all(sources, image.linked(sources, public))
    key = secrets.token_bytes(16)
    with ExitStack() as stack:
        boards = []
        for port in ports:
            try:
                boards.append(_Board(port, stack.enter_context(connect(port)), files))
            except Refused as error:
                raise Refused(f"{port}: {error}") from None
        for board in boards:
            stack.callback(board.clean_up)
        with ThreadPoolExecutor() as pool:
            ready = list(pool.map(lambda board: board.alone(files, channel, key), boards))
            if ready == [True, True]:
                list(pool.map(lambda board: board.on_air(key, board is boards[0]), boards))
    return [board.found for board in boards]


class _Board:
    def __init__(self, port: str, console: Console, files: dict[str, bytes]) -> None:
        self._console = console
        self._lost = False
        console.run(install.HELPERS)
        install.check_interpreter(console, files)
        install.check_room(console, files, _FOLDER_BYTES)
        machine = console.value("getattr(sys.implementation, '_machine', sys.platform)")
        self.found = Findings(port, machine, console.value("sys.version").rpartition("; ")[2])

    def alone(self, files: dict[str, bytes], channel: int, key: bytes) -> bool:
        """Whether it got to the end."""
        console, found = self._console, self.found
        with self._step("copying the code"):
            for path, data in files.items():
                console.run(f"make({f'{install.STAGE}/{path}'.rpartition('/')[0]!r})")
                console.write(f"{install.STAGE}/{path}", data)
        if not found.problems:
            with self._step("starting the radio"):
                console.run(_START_RADIO.format(stage=install.STAGE, channel=channel))
        if not found.problems:
            with self._step("running a node"):
                console.run(_LOAD_CORE)
                self._note_heap(**console.value(f"heap(radio, {key!r})"))
                timed = console.value(f"in_memory(radio, {key!r})")
                found.send_ms, found.receive_ms = _ms(timed["send"]), _ms(timed["receive"])
                found.in_memory = trips = _trips(timed)
                if trips.answered < trips.sent:
                    found.problems.append("two nodes in its memory lost events")
        return found.in_memory is not None

    def on_air(self, key: bytes, asks: bool) -> None:
        found = self.found
        with self._step("calling the other board"):
            heard = self._console.value(f"on_air(radio, {key!r}, {asks})")
            found.signal = max(heard["signals"], default=None)
            found.drops = heard["drops"]
            if asks:
                found.on_air = trips = _trips(heard)
                if 2 * trips.answered <= trips.sent:
                    found.problems.append(
                        f"the other board answered {trips.answered} of {trips.sent} calls: "
                        "check the antennas, or try another --channel"
                    )

    def clean_up(self) -> None:
        with self._step("removing the code"):
            if self._lost:  # it may have reset, and be running its own program
                self._console.stopped = False
                self._console.stop()
                self._console.run(install.HELPERS)
            self._console.run(f"remove({install.STAGE!r})")
            with suppress(TransportExecError):  # it may never have started
                self._console.run(_STOP_RADIO)

    def _note_heap(self, heap_free: int, wifi_free: int) -> None:
        found = self.found
        found.heap_free, found.wifi_free = heap_free, wifi_free
        for whose, free, least in (
            ("Python", heap_free, _LEAST_HEAP),
            ("Wi-Fi", wifi_free, _LEAST_WIFI),
        ):
            if free < least:
                found.problems.append(
                    f"{whose} has under {least // 1024} KB of heap left: "
                    "use this board as a modem, or take one with PSRAM"
                )

    @contextmanager
    def _step(self, action: str) -> Iterator[None]:
        logging.info("%s: %s", self.found.port, action)
        try:
            yield
        except TransportExecError as error:
            self.found.problems.append(f"it failed while {action}:\n{error.error_output.strip()}")
        except (TransportError, OSError, Refused) as error:
            self._lost = True
            self.found.problems.append(
                f"it was lost while {action} ({error}): try another cable, or a powered hub"
            )


def _ms(microseconds: list[int]) -> float | None:
    return round(median(microseconds) / 1000, 2) if microseconds else None


def _trips(timed: dict[str, Any]) -> Trips:
    return Trips(timed["pings"], len(timed["trips"]), _ms(timed["trips"]))
