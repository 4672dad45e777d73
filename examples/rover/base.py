"""Drives the rover five metres on, stops it, and asks where it stands."""

import time

from roamcast.errors import NoReply, NoSubscriber
from roamcast_host.client import Client, Event

METRES = 5
SPEED = 2  # metres a second


def ask_status(client: Client) -> Event | None:
    try:
        return client.request({"kind": "status"}, timeout=2)
    except NoReply:
        return None
    except NoSubscriber:
        time.sleep(1)  # the rover is out of reach
        return None


def drive(client: Client) -> Event:
    """Gives the rover's status once it stands."""
    positions = client.subscribe("kind = 'position'")
    goal = next(positions).attrs["metres"] + METRES
    while (position := positions.get(timeout=2)) is None or position.attrs["metres"] < goal:
        # An order that was held up for over a second is better not carried out.
        client.publish({"kind": "drive", "speed": SPEED}, expires=1, latest="wheels")
    client.unsubscribe(positions)
    while True:
        # Under the same name, it also replaces any order to drive that is still on its way.
        client.publish({"kind": "stop"}, urgent=True, latest="wheels")
        if (status := ask_status(client)) and status.attrs["speed"] == 0:
            return status


if __name__ == "__main__":
    with Client() as base:
        stopped = drive(base)
    print(f"rover {stopped.source} stands at {stopped.attrs['metres']} m")
