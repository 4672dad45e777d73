"""Every file that provisioning gives a Pi, by its path there."""

import json
import re
from importlib.resources import files
from pathlib import Path
from random import Random
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from roamcast.errors import Refused
from roamcast.link import Link as NodeLink
from roamcast.node import Node
from roamcast_host import stack_file
from roamcast_host.bindings import bindings, flat_options
from roamcast_host.config import VERSION, Config
from roamcast_host.files import read_text
from roamcast_host.keys import read_keys
from roamcast_radio import blaming, espnow, ibss, parse_spec
from roamcast_radio.base import Spec
from roamcast_tools.field.provision import own
from roamcast_tools.field.provision.card import RADIO_SWITCH, SECRET, SSH_UNIT, STATE, Card
from roamcast_tools.field.provision.changes import Entry, File, Link

LIBRARY = "/opt/roamcast/lib"
KEY = "/etc/roamcast/network.key"
_UNITS = "/etc/systemd/system"
_GROUP = "roamcast"
_WIFI_KINDS = ("ibss", "espnow")
_LARGEST_FRAME = 1498  # at the MTU that a Pi's interfaces start with


def contents(
    card: Card, config: Config, country: str | None, ssh_key: Path | None
) -> dict[str, Entry]:
    """All but the library, which takes long to make: mistakes are found before that."""
    entries = _node(config)
    if interfaces := _wifi_interfaces(config):
        entries |= _wifi(card, interfaces, country)
    if ssh_key is not None:
        entries |= _access(card, ssh_key)
    return entries


def _node(config: Config) -> dict[str, Entry]:
    _check_stacks(config)
    config, routers = own.with_files(config)
    if config.group not in (None, _GROUP):  # The unit's user could not give its socket away.
        raise Refused(f"group is {config.group!r}, but a Pi's is {_GROUP}: add your users to that")
    entries: dict[str, Entry] = {
        **routers,
        "/etc/roamcast/node.toml": File(_as_toml(config).encode()),
        "/etc/sysusers.d/roamcast.conf": _shipped("users.conf"),
        "/usr/local/bin/roamcast": _shipped("roamcast.sh", 0o755),
        f"{_UNITS}/roamcast.service": _shipped("roamcast.service"),
        f"{_UNITS}/roamcast-prepare.service": _shipped("roamcast-prepare.service"),
        f"{_UNITS}/multi-user.target.wants/roamcast.service": Link(f"{_UNITS}/roamcast.service"),
    }
    if config.key:
        read_keys(config.key)
        entries[KEY] = File(read_text(config.key, "key file").encode(), 0o600)
    return entries


def _check_stacks(config: Config) -> None:
    specs = [parse_spec(text) for text in config.link]
    links = [NodeLink(spec.text, broadcast=not spec.all("bootstrap")) for spec in specs]
    # Only a stack knows which links it can use, and says so when it starts.
    for stack, options, places in bindings(config.link, config.stack, config.options)[1]:
        with stack_file.blamed():
            Node(
                0, [links[place] for place in places], Random(0), 0, stack, options, config.profile
            )


def _as_toml(config: Config) -> str:
    on_the_pi = {"state": STATE, "key": config.key and KEY, "group": _GROUP}
    on_the_pi["secret"] = config.secret and SECRET
    settings: dict[str, Any] = {"version": VERSION} | config._asdict() | on_the_pi
    stack = {"name": settings.pop("stack"), "profile": settings.pop("profile")}
    stack |= flat_options(settings.pop("options"))

    def lines(table: dict[str, object]) -> str:
        # JSON spells text, numbers, booleans and lists of them as TOML does.
        return "".join(
            f"{name} = {json.dumps(value, ensure_ascii=False, default=str)}\n"
            for name, value in table.items()
            if value != Config._field_defaults.get(name)
        )

    return f"# `roamcast provision` replaces this file.\n{lines(settings)}\n[stack]\n{lines(stack)}"


def _wifi_interfaces(config: Config) -> list[str]:
    interfaces = []
    for text in config.link:
        link = parse_spec(text)
        with blaming(text):
            link.one("stack")  # `_check_stacks` has judged it
            _check(link)
            if link.kind in _WIFI_KINDS:
                if link.target in interfaces:
                    raise Refused(f"another link uses {link.target} already")
                interfaces.append(link.target)
    return interfaces


def _check(link: Spec) -> None:
    """A mistake that only the Pi found would leave it off the air, with nobody there to see."""
    named = re.fullmatch(r"[\w.-]{1,15}", link.target, re.ASCII)
    if link.kind in (*_WIFI_KINDS, "packet") and not named:
        raise Refused(f"name an interface, as in {link.kind}:wlan0")
    match link.kind:
        case "ibss":
            ibss.parse(link, _LARGEST_FRAME)
        case "espnow":
            espnow.parse(link)
        case "packet":
            link.link(_LARGEST_FRAME)
        case "serial":
            if not link.target.startswith("/"):
                raise Refused("give the port's path on the Pi, as in serial:/dev/ttyUSB0")
            link.link(espnow.LARGEST)


def _wifi(card: Card, interfaces: list[str], country: str | None) -> dict[str, Entry]:
    unmanaged = ";".join(f"interface-name:{name}" for name in interfaces)
    link_local = "".join(
        f"net/ipv6/conf/{name}/{setting} = 0\n"
        for name in interfaces
        for setting in ("disable_ipv6", "addr_gen_mode")
    )
    entries: dict[str, Entry] = {
        "/etc/NetworkManager/conf.d/90-roamcast.conf": File(
            f"[keyfile]\nunmanaged-devices+={unmanaged}\n".encode()
        ),
        "/etc/sysctl.d/90-roamcast.conf": File(link_local.encode()),
        "/etc/modprobe.d/roamcast.conf": File(
            f"options cfg80211 ieee80211_regdom={_country(card, country)}\n".encode()
        ),
    }
    if card.radio_switch is not None:  # Off in a new image; NetworkManager then blocks every radio.
        entries[RADIO_SWITCH] = File(
            card.radio_switch.replace(b"WirelessEnabled=false", b"WirelessEnabled=true")
        )
    return entries


def _country(card: Card, given: str | None) -> str:
    if given is None:
        raise Refused("Wi-Fi stays blocked until it has a country: give one, as in --country DE")
    code = given.upper()
    if not re.fullmatch("[A-Z]{2}", code) or (
        card.countries and f"\n{code}\t".encode() not in card.countries
    ):
        raise Refused(f"--country takes a two-letter ISO 3166 code, as in GB or US, not {given!r}")
    return code


def _access(card: Card, ssh_key: Path) -> dict[str, Entry]:
    if not card.has_ssh:
        root = card.system.root
        raise Refused(f"{root} has no SSH server: install openssh-server, or drop --ssh-key")
    keys = "".join(f"restrict {key}\n" for key in _public_keys(ssh_key))
    cable = _shipped("cable.nmconnection", 0o600)  # NetworkManager ignores one that others can read
    return {
        "/opt/roamcast/operator/.ssh/authorized_keys": File(keys.encode()),
        f"{_UNITS}/multi-user.target.wants/ssh.service": Link(SSH_UNIT),
        "/etc/NetworkManager/system-connections/roamcast-cable.nmconnection": cable,
    }


def _public_keys(path: Path) -> list[str]:
    text = read_text(path, "SSH key")
    if "PRIVATE KEY" in text:
        raise Refused(f"{path} is a private key: give the public one, which ends in .pub")
    keys = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith("#"):
            try:
                load_ssh_public_key(line.encode())
            except (ValueError, UnsupportedAlgorithm):
                raise Refused(f"{path}, line {number}: this is no OpenSSH public key") from None
            keys.append(" ".join(line.split()))
    if not keys:
        raise Refused(f"{path} holds no SSH key")
    return keys


def _shipped(name: str, mode: int = 0o644) -> File:
    return File((files("roamcast_firmware") / "pi" / name).read_bytes(), mode)
