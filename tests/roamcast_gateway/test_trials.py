import pytest

from gateways import report
from roamcast_gateway.network import Network
from roamcast_gateway.trials import Trials

OVER = {"trial": {}, "uptime_ms": 3_600_000}


def running(elapsed_ms):
    trial = {"id": 7, "name": "orchard", "phase": 1, "part": "measure", "phases": ["flood"]}
    return OVER | {"trial": trial | {"elapsed_ms": elapsed_ms, "total_ms": 100_000}}


def start(store):
    network = Network(store, {})
    network.current = True
    return Trials(str(store.path.parent), store, network)


@pytest.mark.parametrize(
    ("seen", "gone", "outcome"),
    [
        (40_000, 41_000, "stopped"),
        (40_000, 90_000, "stopped"),
        (99_400, 100_400, "finished"),
        (40_000, 500_000, "unseen"),
    ],
)
def test_how_a_trial_ended_is_known_across_restarts(store, seen, gone, outcome):
    assert start(store).take(running(seen), seen)["ended"] is None
    answer = start(store).take(OVER, gone)
    assert answer == {"trial": None, "ended": running(seen)["trial"] | {"outcome": outcome}}
    assert start(store).take(OVER, 10**9) == answer
    assert start(store).look() == answer  # though no node runs


def test_a_node_that_restarts_has_not_stopped_the_trial(store):
    trials = start(store)
    trials.take(running(40_000), 40_000)
    assert trials.take(OVER | {"uptime_ms": 2000}, 45_000) == {"trial": None, "ended": None}


def test_a_silent_node_no_longer_counts_as_following(store):
    store.add([report(1, trial=7), report(2, ago=30, trial=7), report(3, trial=6)])
    assert start(store).take(running(0), 0)["trial"]["following"] == [1]
