"""Deployed nodes can be updated only for as long as their secrets and orders mean the same."""

import json
import shutil
from hashlib import sha256

from network import Network
from roamcast_host.secret import read_secret
from roamcast_host.updates import HostUpdates
from roamcast_runtime.topics import UPDATE
from roamcast_runtime.updates.recipient import Recipient
from roamcast_runtime.updates.reports import DONE
from roamcast_runtime.updates.warrants import Order
from roamcast_tools.field.owner import Owner
from samples import KEYS, every
from updates import Flash


@every("updates")
def test_an_owners_files_give_the_secret_that_opens_an_order(path, tmp_path):
    for file in shutil.copytree(path, tmp_path, dirs_exist_ok=True).iterdir():
        file.chmod(0o600)  # as they were written: git doesn't keep that
    credentials = Owner(tmp_path / "network.owner").credentials(5)
    assert credentials.secret == read_secret(tmp_path / "node.secret").value
    parts = json.loads((path / "key.json").read_text())
    order, warrants, _, record, notice, report = map(bytes.fromhex, parts.values())
    flash = Flash(credentials, [KEYS.current])
    flash.store(sha256(warrants).digest())[:] = warrants
    network = Network()
    node = network.boot("node", node_id=5)
    network.subscribe("node", "roamcast = 'update'")
    HostUpdates(node, flash)
    node.notices.post(UPDATE, notice, 60_000)
    assert network.run(10_000).received("node", "report") == [report]
    assert flash.held_keys() == [KEYS.next]
    flash.write_record(record)
    assert Recipient(flash).known(Order(order)) == (DONE, b"")
