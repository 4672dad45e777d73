"""Short runs of benchmarks/medium.py, which hold the simulated radio to theory.

A run has from 1,000 to 4,000 arrivals, so chance alone moves it by 1 to 3%.
"""

import pytest
from benchmarks.medium import STATIONS, bianchi, frozen, simulated


@pytest.mark.parametrize("stations", STATIONS)
def test_unicast_is_within_3_percent_of_bianchi(stations):
    assert simulated(stations, True, 5) == pytest.approx(bianchi(stations, True), rel=0.03)


@pytest.mark.parametrize("stations", [2, 5, 10, 20])
def test_broadcast_is_within_4_percent_of_bianchi_up_to_20_stations(stations):
    assert simulated(stations, False, 6) == pytest.approx(bianchi(stations, False), rel=0.04)


@pytest.mark.slow
def test_a_crowd_of_50_broadcasts_within_5_percent_of_what_frozen_backoffs_allow():
    assert simulated(50, False, 8) == pytest.approx(frozen(50), rel=0.05)
