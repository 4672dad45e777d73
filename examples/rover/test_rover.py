"""Run with `pytest examples/rover`. The `roamcast_network` fixture comes with Roamcast."""

import runpy
import time
from pathlib import Path

import pytest

from roamcast.errors import NoReply, NoSubscriber

BASE, ROVER = 0, 3
PROGRAM = runpy.run_path(str(Path(__file__).with_name("base.py")))
drive, ask_status = PROGRAM["drive"], PROGRAM["ask_status"]


def test_the_base_drives_the_rover_and_an_old_order_does_not(roamcast_network):
    network = roamcast_network("rover.toml")
    base = network.client(BASE)
    stopped = drive(base)
    assert (stopped.source, stopped.attrs["speed"]) == (ROVER, 0)
    assert stopped.attrs["metres"] >= 5

    network.cut(ROVER)
    base.publish({"kind": "drive", "speed": 9}, expires=1)
    with pytest.raises((NoReply, NoSubscriber)):
        base.request({"kind": "drive", "speed": 9}, timeout=1)
    time.sleep(1)
    network.heal()
    answers = filter(None, (ask_status(base) for _ in range(60)))  # until the route is back
    assert next(answers).attrs == stopped.attrs
