"""The small files of updates and of the gateway's shelf: each is read, or refused and left alone.

An input is a byte that picks the file, then what it holds. The others are the newest samples.
"""

import json
from contextlib import suppress

import samples
from network import Network
from roamcast.errors import Refused
from roamcast_gateway.shelf import Shelf
from roamcast_host.jsonform import dumps
from roamcast_host.secret import read_secret
from roamcast_host.updates import HostUpdates, Installer
from roamcast_runtime.updates.warrants import Order
from roamcast_tools.field.owner import Member, Owner

from .bench import scratch

_SAMPLE = samples.releases()[-1]
_PARTS = json.loads((_SAMPLE / "updates/key.json").read_text())


def _node(folder):
    network = Network(log="off")
    node, secret = network.boot("node"), read_secret(folder / "node.secret")
    installer = Installer(folder, node, secret, None, None)
    HostUpdates(node, installer)
    network.run(300)
    dumps(installer.app())


def _owner(folder):
    owner = Owner(folder / "network.owner")
    for each in owner.pending().values():
        Order(bytes.fromhex(each.order))
        bytes.fromhex(each.listing + each.token)
        list(map(owner.credentials, each.nodes))
    for node in (5, *owner.fleet.nodes):
        owner.credentials(node)
        owner.secret(node, Member("linux")).encode()


def _gateway(folder):
    dumps(Shelf(str(folder), "TRUE", 1).entries())


def _sample(path):
    return (_SAMPLE / path).read_bytes()


_FILES = [
    ("update/record", bytes.fromhex(_PARTS["record"]), _node),
    ("update/attempt", bytes.fromhex(_PARTS["order"]), _node),
    ("node.secret", _sample("updates/node.secret"), _node),
    ("network.owner", _sample("updates/network.owner"), _owner),
    ("network.owner.json", _sample("updates/network.owner.json"), _owner),
    ("gateway-files/.index.json", _sample("linux/gateway-files/.index.json"), _gateway),
    ("gateway-files/a.txt", b"abc", _gateway),
]


def check(data):
    if not data:
        return
    chosen, _, read = _FILES[data[0] % len(_FILES)]
    with scratch() as folder:
        for name, content, reader in _FILES:
            if reader is read:
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).touch(0o600)
                (folder / name).write_bytes(data[1:] if name == chosen else content)
        with suppress(Refused):
            read(folder)
            return True
        assert (folder / chosen).read_bytes() == data[1:], "a refused file was changed"


def examples():
    found = [bytes((number,)) + content for number, (_, content, _) in enumerate(_FILES)]
    fleet = json.loads(found[4][1:])
    pending = {"kind": 0, "nodes": [5], "until": 2**32 - 1, "first": None}
    fleet["pending"] = {"16": pending | {"order": _PARTS["order"], "listing": "00", "token": "00"}}
    found.append(b"\4" + json.dumps(fleet).encode())
    assert all(map(check, found))
    return found
