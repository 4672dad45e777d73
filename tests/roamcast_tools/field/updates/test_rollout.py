"""The operator's logic against the nodes', in memory: who may update, and who gets it when."""

import struct

import pytest
from benchmarks.updates import Flash, credentials

from roamcast_host.keys import Cipher
from roamcast_runtime.updates import reports
from roamcast_runtime.updates.recipient import Recipient
from roamcast_runtime.updates.warrants import APP, KEY, MOST_NODES, Credentials, Order
from roamcast_tools.field.updates import package
from roamcast_tools.field.updates.rollout import AWAY, CodeRollout, Rollout
from updates import OLD_KEY, Estate

FIRST, SECOND = b"first " * 400, b"second " * 400
NEW_KEY = b"a new key, of 16"


def states(rollout):
    return [status.state for status in rollout.statuses.values()]


def test_one_node_goes_first_and_one_that_is_away_gets_it_on_its_return():
    estate = Estate(3)
    estate.cut(2, 3)
    _, rollout = estate.make(APP, 1, FIRST, [1, 2, 3])
    estate.follow(rollout, 7)
    assert estate.running(FIRST) == [rollout.first]
    assert states(estate.follow(rollout, 40)) == [reports.DONE, reports.DONE, AWAY]
    estate.join(2, 3)
    assert states(estate.follow(rollout, 70)) == [reports.DONE] * 3
    assert sorted(estate.restarts) == [1, 2, 3]


def test_a_node_with_only_the_network_key_or_its_own_secret_is_refused():
    estate = Estate(2)
    for secret in (OLD_KEY, credentials(1).secret):
        forger = lambda node, secret=secret: Credentials(node, secret, Cipher)  # noqa: E731
        _, rollout = estate.make(APP, 9, SECOND, [2], forger)
        rollout.release()
        assert states(estate.follow(rollout, 10)) == [reports.REFUSED]
    assert not estate.restarts and not estate.flashes[2].read_record()
    assert estate.send_app(1, FIRST, [2]).statuses[2].state == reports.DONE


def test_a_replayed_update_does_not_downgrade():
    estate = Estate(1)
    recorded = estate.send_app(1, FIRST, [1])
    estate.send_app(2, SECOND, [1])
    replay = Rollout(recorded.order, recorded.listing, recorded.token, recorded.listed)
    status = estate.follow(replay, 10).statuses[1]
    assert status[:2] == (reports.REFUSED, "it has had a later update, or was set up since")
    assert estate.running(SECOND) == [1] and estate.restarts == [1, 1]


def test_an_update_that_was_rolled_back_is_not_tried_again_and_holds_the_others_back():
    estate = Estate(2)
    _, rollout = estate.make(APP, 1, FIRST, [1, 2])
    while not estate.restarts:
        estate.follow(rollout, 1)
    estate.flashes[rollout.first].roll_back("é" * 300)
    estate.boot(rollout.first)
    estate.follow(rollout, 40)
    assert rollout.halted and rollout.statuses[rollout.first].text == "é" * 200
    assert estate.restarts == [rollout.first] and not estate.running(FIRST)


def test_a_node_that_runs_it_already_does_not_restart():
    estate = Estate(1)
    estate.send_app(1, FIRST, [1])
    assert states(estate.send_app(2, FIRST, [1], 5)) == [reports.DONE] and estate.restarts == [1]


def test_a_node_that_is_left_out_hears_all_and_is_cut_off():
    estate = Estate(2)
    made, rollout = estate.make(KEY, 1, NEW_KEY, [0, 1])
    rollout = Rollout(made.order, rollout.listing, b"", rollout.listed)
    for token, goal in zip(
        made.tokens, (reports.ACCEPTS, reports.SEALS, reports.DONE), strict=True
    ):
        rollout.open(token, goal)
        assert estate.follow(rollout, 6).short_of(goal) == [2]
    assert [flash.held_keys() for flash in estate.flashes] == [[NEW_KEY], [NEW_KEY], [OLD_KEY]]
    assert made.warrants in estate.flashes[2].files.values()
    entries = [made.warrants[at + 4 : at + 28] for at in (0, 28)]
    for node in (0, 1, 2):
        thief = Credentials(node, credentials(2).secret, Cipher)
        assert [thief.open(made.order, entry) for entry in entries] == [None, None]


class Alone:
    """One node's logic, and an order for it."""

    def __init__(self, kind, content, version=5):
        self.flash = Flash(credentials(1), [OLD_KEY])
        self.made = package.make(kind, version, content, {1: credentials(1)})
        self.code = self.flash.store(b"")
        self.code.extend(content)

    def follow(self, token=b"", first=b"", packed=None):
        order = Order(packed) if packed else self.made.order
        warrant = self.made.warrants[4:]
        return Recipient(self.flash).follow(order, warrant, token, first, self.code)[0]


@pytest.mark.parametrize(
    "at", [1, 5, 7, 13, 14, 46], ids=["kind", "version", "time", "size", "hash", "anchor"]
)
def test_a_warrant_holds_for_no_other_order(at):
    node = Alone(APP, FIRST)
    packed = bytearray(node.made.order.packed)
    packed[at] ^= 1
    assert node.follow(node.made.tokens[1], packed=bytes(packed)) == reports.REFUSED


def test_only_the_owner_opens_a_step_and_only_for_the_code_that_was_ordered():
    node = Alone(APP, FIRST)
    others = credentials(2).tag(b"first", node.made.order)
    assert node.follow(node.made.tokens[0], others) == node.follow(bytes(16)) == reports.READY
    node.code[0] ^= 1
    assert node.follow(node.made.tokens[1]) == reports.REFUSED and not node.flash.switched


def test_a_key_change_cannot_be_hurried_undone_or_played_after_a_later_one():
    node = Alone(KEY, NEW_KEY)
    anchor, seal, retire = node.made.tokens
    assert node.follow(bytes(16)) == reports.ACCEPTS and node.flash.held_keys() == [
        OLD_KEY,
        NEW_KEY,
    ]
    assert node.follow(seal) == node.follow(anchor) == reports.SEALS
    assert node.follow(retire) == reports.DONE
    node.flash.use_keys([b"one given by hand"[:16]])
    assert node.follow(seal) == reports.DONE and NEW_KEY not in node.flash.held_keys()


def test_a_node_that_was_set_up_later_or_lost_its_record_takes_no_old_order():
    node = Alone(KEY, NEW_KEY)
    node.flash.since = 5
    assert node.follow() == reports.REFUSED
    node.flash.since = 0
    node.flash.write_record(b"\x83")
    assert node.follow() == reports.REFUSED and node.flash.held_keys() == [OLD_KEY]


def test_a_report_counts_only_with_its_own_nodes_tag_for_this_order():
    listed = {1: credentials(1), 2: credentials(2)}
    order, other = (package.make(KEY, 1, NEW_KEY, listed).order for _ in range(2))
    rollout = Rollout(order, b"", b"", listed)

    def report(signer, order=order, state=reports.ACCEPTS):
        return reports.reports(signer, order, state, b"", 100)[0]["report"]

    network = Credentials(2, OLD_KEY, Cipher)
    promoted = bytearray(report(listed[2]))
    promoted[struct.calcsize(">I")] = reports.DONE
    for forged in (*map(report, (None, network, listed[1])), report(listed[2], other), promoted):
        assert not rollout.hear(2, bytes(forged), 0)
    assert rollout.hear(2, report(None, state=reports.REFUSED), 0) and not rollout.has_ended(2)
    assert rollout.short_of(reports.ACCEPTS) == [1, 2]
    assert rollout.hear(2, report(listed[2]), 0)
    assert not rollout.hear(2, report(None, state=reports.REFUSED), 0)
    assert rollout.short_of(reports.ACCEPTS) == [1]


def test_an_absent_node_needs_no_first_if_all_others_only_store_the_update():
    listed = {node: credentials(node) for node in (1, 2, 3)}
    made = package.make(APP, 1, FIRST, listed)
    rollout = CodeRollout(made.order, b"", made.tokens, listed)
    for node in (1, 2):
        assert not rollout.released
        (event,) = reports.reports(listed[node], made.order, reports.STORED, b"", 100)
        rollout.hear(node, event["report"], 0)
    assert rollout.released


def test_unfinished_reports_from_made_up_ids_fill_no_table():
    listed = {1: credentials(1)}
    order = package.make(KEY, 1, NEW_KEY, listed).order
    rollout = Rollout(order, b"", b"", listed)
    half = reports.reports(None, order, reports.REFUSED, bytes(100), 100)[0]["report"]
    for source in range(2, 4 * MOST_NODES):
        rollout.hear(source, half, 0)
    assert len(rollout._parts) + len(rollout.statuses) <= 3 * MOST_NODES + 1
    (event,) = reports.reports(listed[1], order, reports.ACCEPTS, b"", 100)
    assert rollout.hear(1, event["report"], 0)
