"""Who a node runs as, and with which of root's rights. `common.sudo` has the means."""

import grp
import os
import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from roamcast_host import stack_file
from roamcast_host.config import Config, names_state
from roamcast_host.protocol import callers_state, own_state
from roamcast_radio import POWERS, parse_spec
from roamcast_tools.common.sudo import powers
from roamcast_tools.common.sudo.caller import Caller, Needs, port_groups, step_down
from roamcast_tools.common.terminal import say

_FIRST_FREE_PORT = 1024


def settle_node(settings: Config, file: Path | None, given: dict[str, Any]) -> Config:
    """Makes this process the user who asked for the node, with only what its links need."""
    if not (caller := Caller.find()):
        borrow_for(settings.link)
        return settings
    ports = _ports(settings)
    groups = port_groups(ports)
    with suppress(KeyError):  # the node will say so
        groups += [grp.getgrnam(settings.group).gr_gid] if settings.group else []
    reads, kept = [file, *files_of(settings), *ports], _powers(settings.link)
    kept += ["CAP_NET_BIND_SERVICE"] if any(map(_has_low_port, settings.link)) else []
    needs = Needs(reads, [settings.state], kept, groups)
    by_default = str(settings.state) == callers_state() and not names_state(file, given)
    if by_default and (os.path.exists(own_state()) or not caller.can(needs)):
        settings = settings._replace(state=Path(own_state()))
        needs = needs._replace(writes=[settings.state])
    if not caller.can(needs):
        say(f"the node stays root's, since {caller.user.pw_name} can't use all of its files")
    step_down(needs)
    return settings


def borrow_for(links: Iterable[str]) -> None:
    """Nobody is asked for a password only to hear that an interface is missing."""
    specs = [spec for spec in map(parse_spec, links) if spec.kind in POWERS]
    names = [spec.target for spec in specs]
    if specs and set(names) <= {name for _, name in socket.if_nameindex()}:
        powers.borrow(_powers(spec.text for spec in specs), names)


def files_of(settings: Config) -> list[Path | str | None]:
    stacks = [settings.stack, *settings.stacks]
    stacks += [name for link in settings.link for name in parse_spec(link).all("stack")]
    return [settings.key, settings.secret, *filter(stack_file.is_file, stacks)]


def _powers(links: Iterable[str]) -> list[str]:
    return sorted({name for link in links for name in POWERS.get(parse_spec(link).kind, ())})


def _has_low_port(link: str) -> bool:
    spec = parse_spec(link)
    port = spec.target.partition(":")[2]
    return spec.kind == "udp" and port.isdecimal() and int(port) < _FIRST_FREE_PORT


def _ports(settings: Config) -> list[str]:
    """The serial ports and files that it reads."""
    specs = map(parse_spec, settings.link)
    named = [spec.target for spec in specs if spec.kind == "serial"]
    kind, _, place = (settings.position or "").partition(":")
    named += [place.partition(",")[0]] if kind in ("nmea", "file") else []
    return named
