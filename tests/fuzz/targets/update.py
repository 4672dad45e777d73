"""The notice of an update, its warrants and a report, in turn and parted by `SEAM`.

A board that holds those warrants must go on running, and take nothing but what the owner sent.
"""

from hashlib import sha256

from benchmarks.updates import Flash, credentials

from network import Network
from roamcast.wire import cbor
from roamcast_runtime.topics import UPDATE
from roamcast_runtime.updates.board import BoardUpdates
from roamcast_runtime.updates.reports import DONE, reports
from roamcast_runtime.updates.warrants import APP, KEY
from roamcast_tools.field.updates import package
from roamcast_tools.field.updates.rollout import CodeRollout

SEAM = b"\xfe\xca\xfe\xca"
_OLD, _NEW, _CODE = bytes(16), bytes(range(16)), b"pass\n"
_LISTED = {node: credentials(node) for node in (0, 9)}
_SENT = [package.make(kind, 1, each, _LISTED) for kind, each in ((APP, _CODE), (KEY, _NEW))]


def check(data):
    body, warrants, report, *_ = [*data.split(SEAM), b"", b""]
    network, flash = Network(log="off"), Flash(_LISTED[0], [_OLD])
    node = network.boot("board", profile="board")
    for file in (warrants, _CODE):
        flash.store(sha256(file).digest())[:] = file
    updates = BoardUpdates(node, flash, lambda: None)
    node.notices.post(UPDATE, body[:199].replace(b"#" * 32, sha256(warrants).digest()), 9000)
    network.run(1200)
    for got in (b"", report[:9], bytes((UPDATE, 0, 0, 0, 1)) + report[:4]):
        updates.for_leaf(9, got, {})
    assert set(flash.held_keys()) <= {_OLD, _NEW}
    assert not flash.attempt() or flash.attempt()[0].packed == _SENT[0].order.packed
    CodeRollout(_SENT[0].order, b"", _SENT[0].tokens, _LISTED).hear(0, report, 0)
    return flash


def examples():
    """In a notice, `#` stands for the hash of the warrants, which no mutation would find."""
    [report] = reports(_LISTED[0], _SENT[0].order, DONE, b"text", 100)
    bodies = [
        cbor.encode([each.order.packed, b"#" * 32, each.tokens[1], b"", [0]]) for each in _SENT
    ]
    app, key = (
        SEAM.join([body, each.warrants, report["report"]])
        for body, each in zip(bodies, _SENT, strict=True)
    )
    assert check(app).switched and check(key).held_keys() == [_NEW, _OLD]
    return [app, key]
