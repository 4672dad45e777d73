"""The two steps that take root on a real card. All else, pip included, is done as the user."""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from roamcast_host.secret import Secret, read_secret
from roamcast_tools.common.sudo import helper
from roamcast_tools.field.provision.changes import Changes, Entry
from roamcast_tools.field.provision.system import System

STATE = "/var/lib/roamcast"
SECRET = "/etc/roamcast/node.secret"
SSH_UNIT = "/lib/systemd/system/ssh.service"
RADIO_SWITCH = "/var/lib/NetworkManager/NetworkManager.state"
_COUNTRIES = "/usr/share/zoneinfo/iso3166.tab"


class Card(NamedTuple):
    """What provisioning must know of a system. Some of it only root may read."""

    system: System
    has_ssh: bool
    radio_switch: bytes | None
    countries: bytes | None
    secret: Secret | None
    drawn_id: int | None
    """That of a Pi that has run."""


def open_up(root: Path) -> None:
    """Obtains root if the user can't write there, once it is plain that the folder is a Pi's."""
    with suppress(PermissionError):
        if not root.is_dir() or os.access(root, os.R_OK | os.X_OK):
            system = System(root)
            if all(os.access(system.follow(each), os.W_OK) for each in ("/", "/etc")):
                return
    helper.obtain(f"to read and write {root}")


def read(root: Path, with_secret: bool) -> Card:
    return helper.call(_read, root, with_secret)


def write(root: Path, wanted: dict[str, Entry], preview: bool) -> list[dict[str, str]]:
    """Each change's `action` and `path`."""
    return helper.call(_write, root, wanted, preview)


def _read(root: Path, with_secret: bool) -> Card:
    system = System(root)
    present = with_secret and _is_file(system, SECRET)
    secret = read_secret(system.follow(SECRET)) if present else None
    switch, countries = (_bytes(system, path) for path in (RADIO_SWITCH, _COUNTRIES))
    return Card(system, system.has(SSH_UNIT), switch, countries, secret, _drawn_id(system))


def _write(root: Path, wanted: dict[str, Entry], preview: bool) -> list[dict[str, str]]:
    changes = Changes(System(root), wanted)
    if not preview:
        changes.apply()
    return [{"action": each.action, "path": each.path} for each in changes.list]


def _drawn_id(system: System) -> int | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        node = json.loads(_bytes(system, f"{STATE}/id.json") or b"")["id"]
        return node if type(node) is int and 0 <= node < 2**32 else None
    return None


def _bytes(system: System, path: str) -> bytes | None:
    return system.follow(path).read_bytes() if _is_file(system, path) else None


def _is_file(system: System, path: str) -> bool:
    """A device on a card would be this machine's. A closed folder raises, and isn't passed over."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return stat.S_ISREG(system.follow(path).stat().st_mode)
    return False
