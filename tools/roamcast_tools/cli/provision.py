"""Prepare a Raspberry Pi to run a node from its next boot: a mounted card, or / on the Pi itself.

Installs this Roamcast, its settings and key, and a systemd unit; takes the Wi-Fi interface from
NetworkManager; and lets an SSH key fetch the logs. Repeating it changes only what differs.
It asks sudo for root to read and write the card, and does the rest as you.

Examples:
    roamcast provision /media/rootfs --key network.key --country DE \\
        --id 5 --ssh-key id_ed25519.pub
    roamcast provision /media/rootfs --undo
    roamcast provision --gather wheels  # for --wheels wheels, in the field
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from roamcast.errors import Refused
from roamcast_host import config
from roamcast_tools.cli._input import assignments, node_settings
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._sudo import files_of
from roamcast_tools.cli._values import path
from roamcast_tools.common.sudo.caller import Needs, step_down
from roamcast_tools.common.terminal import Progress, say, show
from roamcast_tools.field.provision import card, package, secret
from roamcast_tools.field.provision.card import SECRET, STATE
from roamcast_tools.field.provision.changes import Entry, File, Tree
from roamcast_tools.field.provision.contents import KEY, LIBRARY, contents
from roamcast_tools.field.provision.system import System

_LINK = "ibss:wlan0"

Enrol = Callable[[], None]


def configure(parser: Parser) -> None:
    add = parser.add
    add("root", "the card's root partition, or /", type=path, nargs="?", metavar="ROOT")
    add("--config")
    add("--link", f"as for `roamcast node`; may be repeated (default: {_LINK})")
    add("--key")
    add("--open")
    add("--id", "the node's id, which updates need (default: each Pi draws its own)")
    add("--owner")
    add("--secret", "the node's own, where the owner's file isn't at hand")
    add("--on-update")
    add("--stack")
    add("--option")
    add("--stacks", "further FILE.py routers, which a trial may then choose")
    add("--country CODE", "whose radio rules apply, as in GB or US")
    add("--ssh-key FILE", "public keys that may fetch the logs", type=path)
    add("--wheels DIR", "install from these, with no network", type=path)
    add("--dry-run", "list the changes, and make none", action="store_true")
    add("--json", "print the changes as JSON")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--undo", action="store_true", help="put back what was there; logs and state stay")
    instead("--gather", type=path, metavar="DIR", help="only download wheels, for ROOT if given")


def run(args: argparse.Namespace) -> int:
    if args.root is None and args.gather is None:
        raise Refused("give the card's root partition, or / on the Pi itself")
    try:
        if args.gather:
            _gather(args)
        else:
            _provision(args)
    except OSError as error:
        raise Refused(f"{error.filename or args.root}: {error.strerror or error}") from None
    return 0


def _gather(args: argparse.Namespace) -> None:
    if args.whole_program:
        step_down(Needs(writes=[args.gather]))
    for target in [System(args.root).target] if args.root else package.USUAL_TARGETS:
        say(f"{'Would gather' if args.dry_run else 'Gathering'} wheels for {target}")
        if not args.dry_run:
            package.gather(target, args.gather)


def _provision(args: argparse.Namespace) -> None:
    settings = None if args.undo else _settings(args)
    if args.whole_program:
        step_down(_needs(args, settings))
    card.open_up(args.root)
    wanted, enrol = _wanted(settings, args) if settings else ({}, None)
    made = card.write(args.root, wanted, args.dry_run)
    if enrol and not args.dry_run:
        enrol()
    show(args.json, made, map("{action:<8}{path}".format_map, made))
    if not made:
        say("Nothing to change.")
    elif args.dry_run:
        say("This was a preview: nothing has changed.")
    elif args.undo:
        say(f"Undone, from the Pi's next boot. Logs and state stay in {STATE}.")
    else:
        say("Done. The node starts at the Pi's next boot.")
    if KEY in wanted and SECRET not in wanted:
        on_the_pi = args.root.resolve() == Path("/")
        remedy = "a --secret from `roamcast keygen`" if on_the_pi else "it an --id"
        say(f"The Pi has no secret, so it will refuse `roamcast update`: give {remedy}.")


def _settings(args: argparse.Namespace) -> config.Config:
    given = node_settings(args)
    if args.config is None:
        given.setdefault("link", [_LINK])
    return config.load(args.config, given, assignments(args.option))


def _needs(args: argparse.Namespace, settings: config.Config | None) -> Needs:
    if settings is None:
        return Needs(card=True)
    reads = [*files_of(settings), args.ssh_key, args.wheels]
    return Needs(reads, [secret.owners_file(settings, args.owner)], card=True)


def _wanted(
    settings: config.Config, args: argparse.Namespace
) -> tuple[dict[str, Entry], Enrol | None]:
    found = card.read(args.root, with_secret=bool(secret.owners_file(settings, args.owner)))
    target = found.system.target
    entries = contents(found, settings, args.country, args.ssh_key)
    own, owner = secret.find(found, settings, args.owner, args.dry_run)
    if own:
        settings = settings._replace(id=own.node, secret=Path(SECRET))
        entries = contents(found, settings, args.country, args.ssh_key)
        entries[SECRET] = File(own.encode(), 0o600)
    with (
        tempfile.TemporaryDirectory(prefix="roamcast-provision-") as folder,
        Progress() as progress,
    ):
        progress.show(f"Assembling Roamcast for {target}")
        package.assemble(target, args.wheels, Path(folder))
        entries[LIBRARY] = Tree.read(Path(folder))
    if settings.id is not None:
        say(f"Don't clone this card: every copy would be node {settings.id}.")
    return entries, partial(owner.enrol, own.node, secret.LINUX) if own and owner else None
