"""A Pi's secret for updates. It is bound to an id, so a card that may be cloned gets none."""

from pathlib import Path

from roamcast.errors import Refused
from roamcast_host.config import Config
from roamcast_host.secret import Secret, read_secret
from roamcast_tools.field.owner import SECRET_BYTES, Member, Owner, beside, obtain
from roamcast_tools.field.provision.card import Card

LINUX = Member("linux")


def owners_file(config: Config, given: Path | None) -> Path | None:
    """None if the secret isn't to come from one."""
    return None if config.secret else given or (config.key and beside(config.key))


def find(
    card: Card, config: Config, given: Path | None, preview: bool
) -> tuple[Secret | None, Owner | None]:
    """The secret, and the owner with whom to enrol it once it is on the card."""
    if config.secret:
        secret = read_secret(config.secret)
        if config.id not in (None, secret.node):
            raise Refused(
                f"{config.secret} is the secret of node {secret.node}, not of {config.id}"
            )
        return secret, None
    path = owners_file(config, given)
    if not path:
        return None, None
    present = card.secret
    node = config.id if config.id is not None else present.node if present else card.drawn_id
    if node is None:
        return None, None
    if not path.exists():
        if present and present.node == node:  # from an owner's file on another machine
            return present, None
        if card.system.root == Path("/") and not given:  # an owner's file has no place on a node
            return None, None
        if preview:
            return Secret(node, 0, bytes(SECRET_BYTES)), None
    owner = obtain(path, None)
    assert owner
    if preview or present:  # to provision a card again changes only what differs
        return owner.secret(node, LINUX), owner
    return owner.fresh_secret(node, LINUX), owner
