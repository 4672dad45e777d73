"""A Pi's secret for updates. It is bound to an id, so a card that may be cloned gets none."""

import json
from contextlib import suppress
from pathlib import Path

from roamcast.errors import Refused
from roamcast_host.config import Config
from roamcast_host.secret import Secret, read_secret
from roamcast_tools.field.owner import SECRET_BYTES, Member, Owner, beside, obtain
from roamcast_tools.field.provision.contents import SECRET, STATE
from roamcast_tools.field.provision.system import System

LINUX = Member("linux")


def find(
    system: System, config: Config, given: Path | None, preview: bool
) -> tuple[Secret | None, Owner | None]:
    """The secret, and the owner with whom to enrol it once it is on the card."""
    if config.secret:
        secret = read_secret(config.secret)
        if config.id not in (None, secret.node):
            raise Refused(
                f"{config.secret} is the secret of node {secret.node}, not of {config.id}"
            )
        return secret, None
    path = given or (config.key and beside(config.key))
    if not path:
        return None, None
    present = read_secret(system.follow(SECRET)) if system.has(SECRET) else None
    node = config.id if config.id is not None else present.node if present else _drawn_id(system)
    if node is None:
        return None, None
    if not path.exists():
        if present and present.node == node:  # from an owner's file on another machine
            return present, None
        if system.root == Path("/") and not given:  # an owner's file has no place on a node
            return None, None
        if preview:
            return Secret(node, 0, bytes(SECRET_BYTES)), None
    owner = obtain(path, None)
    assert owner
    if preview or present:  # to provision a card again changes only what differs
        return owner.secret(node, LINUX), owner
    return owner.fresh_secret(node, LINUX), owner


def _drawn_id(system: System) -> int | None:
    """That of a Pi that has run."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        node = json.loads(system.follow(f"{STATE}/id.json").read_bytes())["id"]
        return node if type(node) is int and 0 <= node < 2**32 else None
    return None
