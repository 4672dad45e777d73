"""Deployed nodes can be updated only for as long as their secrets and orders mean the same."""

import json
import shutil

import pytest

import samples
from roamcast_host.secret import read_secret
from roamcast_runtime.updates.recipient import Recipient
from roamcast_runtime.updates.reports import DONE
from roamcast_runtime.updates.warrants import Order
from roamcast_tools.field.owner import Owner
from samples import KEYS
from updates import Flash


@pytest.mark.parametrize(
    "sample", sorted(samples.FOLDER.glob("*/updates")), ids=lambda p: p.parts[-2]
)
def test_an_owners_files_give_the_secret_that_opens_an_order(sample, tmp_path):
    for path in shutil.copytree(sample, tmp_path, dirs_exist_ok=True).iterdir():
        path.chmod(0o600)  # as they were written: git doesn't keep that
    credentials = Owner(tmp_path / "network.owner").credentials(5)
    assert credentials.secret == read_secret(tmp_path / "node.secret").value
    parts = json.loads((sample / "key.json").read_text())
    order, warrants, token, record = map(bytes.fromhex, parts.values())
    flash = Flash(credentials, [KEYS.current])
    Recipient(flash).follow(Order(order), warrants[4:], token, b"", None)
    assert flash.held_keys() == [KEYS.next]
    flash.write_record(record)
    assert Recipient(flash).known(Order(order)) == (DONE, b"")
