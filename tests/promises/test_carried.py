"""Promise 3 across a gap, with real daemons in the emulator."""

import time

import pytest

from nodes import PATIENCE, wait_for

pytestmark = pytest.mark.slow

SENSOR, MULE, BASE = range(3)
PLACES = {SENSOR: (0, 0), MULE: (1000, 0), BASE: (2000, 0)}
LOAD = 200


def test_a_mules_load_arrives_whole_through_kills_of_sender_carrier_and_receiver(roamcast_network):
    network = roamcast_network(nodes=3, set=["topology.model=line", "topology.spacing=1000"])
    sensor, mule, base = map(network.client, PLACES)
    base.subscribe("n >= 0", name="archive").close()
    began = time.monotonic()
    ids = list(sensor.publish_all(({"n": n, "pad": "x" * 900} for n in range(LOAD)), keep=3600))
    published = time.monotonic()

    def carried():
        return mule.status()["carried"]

    def held():
        return base.status()["named"][0]["held"]

    def kill_in_turn(progress, *victims):
        for enough, victim in zip((10, 60), victims, strict=True):
            wait_for(lambda enough=enough: progress() >= enough)
            network.restart(victim)  # by SIGKILL
        wait_for(lambda: progress() == LOAD)

    network.move(MULE, 50, 0)
    kill_in_turn(carried, SENSOR, MULE)
    network.move(MULE, *PLACES[MULE])
    network.kill([SENSOR, MULE])
    network.restart(MULE)
    assert carried() == LOAD
    left = time.monotonic()
    network.move(MULE, 1950, 0)
    kill_in_turn(held, BASE, MULE)
    wait_for(lambda: not carried())

    archive = base.subscribe("n >= 0", name="archive")
    for n, id in enumerate(ids):
        event = archive.get(timeout=PATIENCE)
        assert (event.id, event.source, event.attrs["n"]) == (id, SENSOR, n)
        assert left - published - 1 < event.age_ms / 1000 < time.monotonic() - began + 1
        assert not (event.age_bound or event.late)
        archive.ack(event)
    assert archive.get(timeout=0.2) is None
