"""Joins a powered board's loop to its updates."""

import asyncio
import json
import sys

import machine

from roamcast_firmware.installer import CONFIG, Installer
from roamcast_runtime.updates.board import BoardUpdates

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast_firmware.log import Log
    from roamcast_firmware.stage import Trial
    from roamcast_runtime.driver import Driver


def start(
    driver: "Driver",
    feed: "Callable[[], None]",
    trial: "Trial | None",
    log: "Log | None",
) -> None:
    node = driver.node
    with open(CONFIG) as file:
        config = json.load(file)

    def use(ciphers: "list[Any]") -> None:
        node.shared.ciphers = ciphers

    def restart() -> None:
        driver.flush(retry=True)
        if log:
            log.flush()
        machine.reset()

    def on_error(_: object, context: "dict[str, Any]") -> None:
        """A task that the app started, and that nobody awaits, counts against it too."""
        sys.print_exception(context["exception"])  # type: ignore[attr-defined]
        if trial:
            trial.fail(context["exception"])

    asyncio.get_event_loop().set_exception_handler(on_error)
    node.advance(driver.clock())
    BoardUpdates(node, Installer(config, feed, trial, use), restart)
    driver.wake()
