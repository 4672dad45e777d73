"""Which cell of its name a node moves to, and how often. `in_guest.py` has the moves themselves."""

from types import SimpleNamespace

import pytest

from roamcast_radio import ibss, probe, wifi
from roamcast_radio.base import Spec
from roamcast_radio.probe import Cell

USUAL = ibss.bssid_of("roamcast")
LOW, HIGH = "06:00:00:00:00:01", "5e:00:00:00:00:01"
WANTED = ibss.parse(Spec("ibss:wlan0"), 1400)[1]


def cell(bssid, joined=False, name="roamcast", frequency=2412):
    return Cell(name, bssid, frequency, joined)


@pytest.mark.parametrize(
    ("cells", "better"),
    [
        ([], None),
        ([cell(HIGH, True), cell(LOW)], LOW),
        ([cell(LOW, True), cell(HIGH)], None),
        ([cell(USUAL, True), cell(HIGH), cell(LOW)], LOW),
        ([cell(HIGH, True), cell(USUAL)], None),
        ([cell(HIGH)], HIGH),
        ([cell(HIGH, True), cell(LOW, name="theirs"), cell(LOW, frequency=2437)], None),
        ([cell(HIGH, True), cell("00:00:00:00:00:00"), cell("01:00:00:00:00:01")], None),
    ],
)
def test_of_two_cells_only_one_gives_way(cells, better):
    assert ibss.better_cell(cells, WANTED) == better


def moves(monkeypatch, link):
    """The seconds of an hour at which a node leaves, whose driver never lands in the right cell."""
    monkeypatch.setattr(wifi.WifiRadio, "__init__", lambda *_: None)
    monkeypatch.setattr(probe, "signals", lambda *_: {})
    monkeypatch.setattr(probe, "scan", lambda *_: None)
    monkeypatch.setattr(probe, "cells", lambda *_: [cell(HIGH, True), cell(LOW)])
    spec = Spec(link)
    radio = ibss.IbssRadio(None, spec, ibss.parse(spec, 1400)[1])
    vars(radio).update(_wanted=WANTED, _family=0, _index=0, _report=lambda _: None)

    def leaves(second):
        radio._loop = SimpleNamespace(time=lambda: second)
        return not radio._still_tuned(WANTED)

    return list(filter(leaves, range(0, 3600, wifi.CHECK_SECONDS)))


def test_moves_that_fail_grow_rarer(monkeypatch):
    assert moves(monkeypatch, "ibss:wlan0") == [0, 20, 60, 140, 300, 620, 1220, 1820, 2420, 3020]


def test_a_node_that_was_given_a_bssid_stays(monkeypatch):
    assert moves(monkeypatch, f"ibss:wlan0,bssid={HIGH}") == []
