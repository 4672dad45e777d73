"""An owner's files, a node's secret, and what is sent and stored in a change of key."""

import json
from hashlib import sha256

from roamcast_runtime.updates.recipient import Recipient
from roamcast_runtime.updates.reports import DONE, reports
from roamcast_runtime.updates.warrants import KEY
from roamcast_tools.field.owner import Member, Owner
from roamcast_tools.field.updates import package
from roamcast_tools.field.updates.rollout import Rollout
from samples import KEYS
from updates import Flash


def write(out, written, machine):
    owner = Owner.create(out / "network.owner")
    owner.leave_out([5], ["0a1b2c3d"])
    (out / "node.secret").write_bytes(owner.secret(5, Member("linux")).encode())
    owner.enrol(5, Member("linux"))
    made = package.make(KEY, owner.next_version(), KEYS.next, {5: owner.credentials(5)})
    flash = Flash(owner.credentials(5), [KEYS.current])
    Recipient(flash).follow(made.order, made.warrants[4:], made.tokens[-1], b"", None)
    parts = {"order": made.order.packed, "warrants": made.warrants, "token": made.tokens[-1]}
    parts["record"] = flash.read_record()
    credentials = owner.credentials(5)
    rollout = Rollout(made.order, sha256(made.warrants).digest(), made.tokens[-1], {5: credentials})
    parts["notice"] = rollout.notice(0)
    parts["report"] = reports(credentials, made.order, DONE, b"", 150)[0]["report"]
    (out / "key.json").write_text(json.dumps({name: data.hex() for name, data in parts.items()}))
