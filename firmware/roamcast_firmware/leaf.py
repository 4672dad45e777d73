"""Leaf mode: one wake, which ends in deep sleep. The next starts the interpreter anew.

Whatever the app does, the leaf calls its parent, so that it can still be given settings.
"""

import select
import sys
import time

import machine

import network
from roamcast.leaves.leaf import INTERVALS, Leaf
from roamcast.services import saved_keys
from roamcast.services.settings import Settings
from roamcast.wire.frame import fingerprint
from roamcast_firmware.radio import MTU, Radio
from roamcast_firmware.store import Store
from roamcast_runtime.ccm import Cipher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast_firmware.stage import Trial

_CONSOLE_S = 10  # awake after power-on, which is the only chance to flash it again
_REPORT_S = 2  # after other resets, for `flash` to read: deep sleep cuts native USB off at once
_VERSIONS_MS = 21_600_000  # between reports of them

_faults: list[Exception] = []  # of this wake


class _Air:
    """The radio, which is started only when it is first needed. Random numbers need it too."""

    def __init__(self, channel: int) -> None:
        self.channel = channel
        self.radio: Radio | None = None

    def started(self) -> Radio:
        self.radio = self.radio or Radio(self.channel)
        return self.radio

    def getrandbits(self, bits: int) -> int:
        return self.started().getrandbits(bits)

    def stop(self) -> None:
        if self.radio:
            self.radio.espnow.active(False)
            network.WLAN(network.STA_IF).active(False)


def run(config: "dict[str, Any]", feed: "Callable[[], None]", trial: "Trial | None") -> None:
    woke = _now()
    cause = machine.reset_cause()
    # An app that hung is left out for one wake, or the leaf would never sleep or call.
    app: "Any" = None if cause == machine.WDT_RESET else _attempt(__import__, "app")
    store = Store(feed)
    saved = dict(store.load()).get(saved_keys.SETTINGS, b"")
    settings = _attempt(_settings, app, config, saved) or _settings(None, config, saved)
    readings: "list[Any]" = []
    if app:
        _attempt(_read, app, readings)
    feed()  # however long the app took, the call has its own time
    air = _Air(config["channel"])
    leaf = _attempt(_leaf, app, config, air, settings) or _leaf(None, config, air, settings)
    for reading in readings:
        _attempt(leaf.publish, reading, _now())
    interval = 1000 * settings.values["interval"]
    if trial or cause != machine.DEEPSLEEP_RESET or woke % _VERSIONS_MS < interval:
        _attempt(_report_versions, leaf)
    _attempt(_exchange, leaf, air, store)
    _remember(leaf, store)
    _blame(trial)
    switched = (leaf.parcels or trial) and _attempt(_update, leaf, air, store, config, feed, trial)
    air.stop()
    _remember(leaf, store)
    for event in leaf.deliveries:
        feed()
        _attempt(lambda event: app.handle_event(event), event)
    _blame(trial)
    if switched:
        machine.deepsleep(1)
    if cause != machine.DEEPSLEEP_RESET:
        print("roamcast: leaf %d is up" % leaf.id)
        feed()
        time.sleep(_CONSOLE_S if cause == machine.PWRON_RESET else _REPORT_S)
    interval = 1000 * settings.values["interval"]
    machine.deepsleep(interval - (_now() - woke) % interval)


def _now() -> int:
    """The time of day, unlike the ticks, goes on through deep sleep."""
    return time.time_ns() // 1_000_000


def _attempt(action: "Any", *arguments: "Any") -> "Any":
    try:
        return action(*arguments)
    except Exception as error:
        sys.print_exception(error)  # type: ignore[attr-defined]
        if str(error) != "no module named 'app'":
            _faults.append(error)


def _blame(trial: "Trial | None") -> None:
    if trial and _faults:
        trial.fail(_faults[0])


def _report_versions(leaf: Leaf) -> None:
    report: "dict[str, Any]" = {"roamcast": "telemetry", "v": 1}
    report.update(__import__("roamcast_image").read())  # see versions.py
    if leaf.ciphers:
        report["key"] = fingerprint(leaf.ciphers[0])
    leaf.report(report)


def _update(
    leaf: Leaf,
    air: _Air,
    store: Store,
    config: "dict[str, Any]",
    feed: "Callable[[], None]",
    trial: "Trial | None",
) -> bool:
    """Whether new code waits for a restart."""
    from roamcast_firmware.installer import Installer
    from roamcast_runtime.updates.leaf import LeafUpdates

    def use(ciphers: "list[Any]") -> None:
        leaf.ciphers = ciphers
        _report_versions(leaf)

    def call() -> None:
        feed()
        leaf.call_again(_now())
        _exchange(leaf, air, store)

    installer = Installer(config, feed, trial, use)
    LeafUpdates(leaf, installer, call).attend(trial.starts if trial else 0)
    return installer.switched


def _settings(app: object, config: "dict[str, Any]", saved: bytes) -> Settings:
    values = getattr(app, "settings", {})
    limits = dict(getattr(app, "LIMITS", {}))
    values["interval"] = config["interval"]
    limits["interval"] = INTERVALS
    return Settings(values, limits, saved)


def _read(app: "Any", readings: "list[Any]") -> None:
    """One by one, so that a sensor that fails doesn't cost those that were read before it."""
    given = app.read() or ()
    for reading in [given] if isinstance(given, dict) else given:
        readings.append(reading)


def _leaf(app: object, config: "dict[str, Any]", air: _Air, settings: Settings) -> Leaf:
    ciphers = [Cipher(bytes.fromhex(key)) for key in config["keys"]]
    memory = machine.RTC().memory()
    filter = getattr(app, "FILTER", "")
    return Leaf(config["id"], MTU, air, _now(), ciphers, settings, memory, filter)


def _exchange(leaf: Leaf, air: _Air, store: Store) -> None:
    poller: "Any" = select.poll()
    while leaf.due is not None:
        radio = air.started()  # before the clock is read, for that takes a while
        wait = leaf.due - _now()
        if wait <= 0:
            call = leaf.transmit(_now())
            if call:
                _remember(leaf, store)
                radio.send(call)
            continue
        poller.register(radio.espnow, select.POLLIN)
        if poller.poll(wait):
            frame = radio.espnow.irecv(0)[1]
            if frame and len(frame) <= MTU:
                leaf.receive(bytes(frame), _now())


def _remember(leaf: Leaf, store: Store) -> None:
    """Flash is written only after an order, and first: the reply must not outlive the change."""
    saves, leaf.settings.saves = leaf.settings.saves, {}
    store.save(saves)
    machine.RTC().memory(leaf.memory.encode(_now()))
