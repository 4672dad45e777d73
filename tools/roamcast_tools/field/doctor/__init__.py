"""Finds what stands between a machine and the air. It changes no setting."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from roamcast.errors import Refused
from roamcast_host.keys import Keys
from roamcast_radio import POWERS, blaming, espnow, ibss, interface, parse_spec
from roamcast_radio.adapter import Adapter
from roamcast_radio.base import Spec, interface_index
from roamcast_tools.field.doctor import machine, neighbours, wifi
from roamcast_tools.field.doctor.finding import Finding

__all__ = ["Finding", "Setup", "examine"]

_WIFI = {"ibss": ibss.parse, "espnow": espnow.parse}


class Setup(NamedTuple):
    links: list[str]  # if none: the running node's, else every Wi-Fi interface as `ibss:`
    status: dict[str, Any] | None  # of the node, if it runs
    keys: Keys | None
    seconds: float  # for which to listen on each link

    def specs(self) -> list[Spec]:
        if self.status:
            texts = [radio.get("spec", radio["link"]) for radio in self.status["radios"]]
            links = [text for text in texts if text.partition(":")[0] in POWERS]
        else:
            links = [f"ibss:{name}" for name in interface.wireless()]
        return [parse_spec(text) for text in self.links or links]


def examine(setup: Setup) -> Iterator[tuple[str, list[Finding]]]:
    """Each link, and then the node, with what was found."""
    status, specs = setup.status, setup.specs()
    for spec in specs:
        yield spec.text, list(_link(spec, setup))
    if status:
        yield f"node {status['id']}", list(_node(status, setup.keys))
    elif not specs:
        fix = "plug in an adapter, or name another kind of link with --link"
        yield "machine", [Finding("problem", "link", "there is no Wi-Fi interface", fix)]


def _link(spec: Spec, setup: Setup) -> Iterable[Finding]:
    if spec.kind == "serial":
        return [machine.serial_port(spec.target)]
    if spec.kind not in POWERS:
        return [Finding("ok", "privileges", f"{spec.kind}: needs no privileges")]
    try:
        interface_index(spec.target)
    except Refused as error:
        return [_unusable(error)]
    return _wifi_link(spec, setup) if spec.kind in _WIFI else _packet_link(spec.target, setup)


def _unusable(error: Refused) -> Finding:
    cause, _, choice = str(error).partition(": ")
    return Finding("problem", "link", cause, choice)


def _packet_link(name: str, setup: Setup) -> Iterator[Finding]:
    yield _privileges(name, *POWERS["packet"])
    if not interface.is_up(name):
        yield Finding("problem", "link", f"{name} is down", f"run `ip link set {name} up`")
    yield from _listen(name, setup)


def _wifi_link(spec: Spec, setup: Setup) -> Iterator[Finding]:
    name = spec.target
    with blaming(spec.text):
        _, wanted = _WIFI[spec.kind](spec)
    try:
        adapter = Adapter(name)
    except Refused as error:
        yield _unusable(error)
        return
    with adapter:
        facts = adapter.facts()
        yield _privileges(name, *POWERS[spec.kind])
        yield from wifi.adapter(facts, wanted, interface.driver(name))
        yield machine.owner(name)
        if facts.setting.mode != wanted.mode:
            return
        if facts.setting.bssid and facts.setting.frequency and setup.seconds:
            adapter.scan(facts.setting.frequency)  # it ends while we listen
        heard = list(_listen(name, setup))
        yield from wifi.cell(adapter.cells(), wanted)
        yield from heard


def _privileges(name: str, *needed: str) -> Finding:
    if interface.has_node(interface_index(name)):  # then this user's own don't matter
        return Finding("ok", "privileges", f"a node is running on {name}")
    return machine.privileges(*needed)


def _listen(name: str, setup: Setup) -> Iterator[Finding]:
    if not setup.seconds:
        return
    from roamcast_radio import capture  # only now: scapy takes seconds to load on a Pi

    ciphers = setup.keys.ciphers() if setup.keys else []
    is_open = setup.status is not None and not setup.status["keys"]
    sealed = True if ciphers else False if is_open else None
    # Without the privileges, or a raised interface, the node's counters must do.
    with suppress(Refused), capture.Listener(name) as listener:
        print(f"listening on {name} for {setup.seconds:g} s", file=sys.stderr)
        records = (capture.decode(each, ciphers) for each in listener.packets(setup.seconds))
        yield from neighbours.overheard(filter(None, records), sealed)


def _node(status: dict[str, Any], keys: Keys | None) -> Iterator[Finding]:
    for radio in status["radios"]:
        if radio.get("state", "up") != "up":
            yield Finding("problem", "link", f"{radio['link']} waits: {radio['state']}")
    if keys and keys.fingerprints() != status["keys"]:
        fix = "send the node SIGHUP if that is its file, else restart it with that --key"
        yield Finding("warning", "key", "it runs with other keys than the file's", fix)
    yield from neighbours.of_node(status)
