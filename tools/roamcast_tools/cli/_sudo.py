"""Who a node runs as, and with which of root's rights. `common.sudo` has the means."""

import grp
import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from roamcast_host import stack_file
from roamcast_host.config import Config
from roamcast_host.protocol import callers_state, own_state
from roamcast_radio import POWERS, parse_spec
from roamcast_tools.common.sudo import powers
from roamcast_tools.common.sudo.caller import Caller, Needs, port_groups, step_down
from roamcast_tools.common.terminal import say


def settle_node(settings: Config, file: Path | None) -> Config:
    """Makes this process the user who asked for the node, with only what its links need."""
    if not (caller := Caller.find()):
        borrow_for(settings.link)
        return settings
    ports = _ports(settings)
    groups = port_groups(ports)
    with suppress(KeyError):  # the node will say so
        groups += [grp.getgrnam(settings.group).gr_gid] if settings.group else []
    reads, kept = [file, *files_of(settings), *ports], _powers(settings.link)
    needs = Needs(reads, [settings.state], kept, groups)
    if not caller.can(needs):
        say(f"the node stays root's, since {caller.user.pw_name} can't use all of its files")
        if str(settings.state) == callers_state():
            settings = settings._replace(state=Path(own_state()))
    step_down(needs._replace(writes=[settings.state]))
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


def _ports(settings: Config) -> list[str]:
    """The serial ports and files that it reads."""
    specs = map(parse_spec, settings.link)
    named = [spec.target for spec in specs if spec.kind == "serial"]
    kind, _, place = (settings.position or "").partition(":")
    named += [place.partition(",")[0]] if kind in ("nmea", "file") else []
    return named
