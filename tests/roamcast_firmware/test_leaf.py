"""A leaf's built image under MicroPython, whose interpreter really ends at each deep sleep."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from boards import SLEEP, WATCHDOG
from gateways import Gateway, Mosquitto
from needs import ROOT
from nodes import PATIENCE, refusal, roamcast, wait_for
from roamcast_host.client import Client

pytestmark = pytest.mark.slow

ASLEEP = "asleep for"
APP = """
    import time

    FILTER = "kind = 'valve'"

    def read():
        return {"kind": "soil", "value": time.time_ns() // 1000000}

    def handle_event(event):
        print("valve is", event.attrs["state"])
"""


def leaf(bench, app=APP, cause=SLEEP):
    """Started as if from sleep, which spares the wait after power-on."""
    return bench.board(app, cause=cause, mode="leaf", id=9, interval=1)


def latest(client):
    return {message.topic: message.payload.decode() for message in list(client.heard)}


def test_readings_outlive_sleep_and_reach_home_assistant_until_the_leaf_falls_silent(bench):
    sensor = leaf(bench)
    flash = sensor.files()
    sensor.wait_to_print(ASLEEP, 2)  # with nobody to take them
    alone = time.time() * 1000
    linux = bench.linux()
    with Mosquitto(bench.machine.folder) as broker:
        gateway = Gateway(bench.machine, linux.state, "--mqtt", broker.url, "--home-assistant")
        wait_for(lambda: sum(event["attrs"]["value"] < alone for event in gateway.events()) >= 2)

        def lives():
            return {event["id"].rpartition("-")[0] for event in gateway.events()}

        wait_for(lambda: sensor.rtc.write_bytes(b"\0\x20" + bytes(32)) and len(lives()) > 1)
        late = broker.client()
        status = "roamcast/nodes/9/status"
        wait_for(lambda: latest(late).get(status) == "online")
        wait_for(lambda: "homeassistant/sensor/roamcast_9_soil_value/config" in latest(late))
        sensor.unplug()
        wait_for(lambda: latest(late)[status] == "offline")
        events = gateway.events()
        newest = max(event["attrs"]["value"] for event in events)
        assert float(latest(late)["roamcast/nodes/9/values/soil_value"]) == newest

    assert sensor.files() == flash and "Traceback" not in sensor.printed
    assert set(sensor.resets) == {SLEEP} and len(sensor.resets) > 3
    assert {event["source"] for event in events} == {9}
    assert len({event["attrs"]["value"] for event in events}) == len(events)
    # Dated by when they were taken, and not by when they arrived, which for these was later.
    with closing(sqlite3.connect(linux.state / "gateway.db")) as database:
        rows = database.execute("SELECT time_ms, delay_ms, attrs FROM events WHERE source = 9")
        dated = [(json.loads(attrs)["value"], at, age) for at, age, attrs in rows]
    taken, at, age = min(dated)
    assert abs(at - taken) < age / 2


def test_a_board_is_a_parent_and_keeps_readings_through_a_power_cut(bench):
    parent = bench.board()
    sensor = leaf(bench)
    wait_for(lambda: sum(name.startswith("node/state/6b") for name in parent.files()) >= 3)
    sensor.unplug()
    parent.wait_to_print("is up")
    parent.press_reset()
    parent.wait_to_print("is up", 2)
    with Client(bench.linux().state) as client:
        readings = client.subscribe("kind = 'soil'")
        events = [readings.get(PATIENCE) for _ in range(2)]
    assert [event.source for event in events] == [9, 9] and events[0].id != events[1].id


def test_a_leaf_is_set_at_its_next_wake_and_collects_what_was_held_for_it(bench):
    linux = bench.linux()
    sensor = leaf(bench)
    done = roamcast("set", 9, "interval=2", "--json", "--state", linux.state)
    assert (done.returncode, json.loads(done.stdout)[0]["state"]) == (0, "acknowledged")
    done = roamcast("set", 9, "interval=0", "--state", linux.state)
    assert done.returncode == 2
    assert "node 9 refused: interval must be a whole number from 1 to 21600" in done.stderr
    linux.publish(kind="valve", state="open")
    sensor.wait_to_print("valve is open")
    assert linux.status()["leaves"][0]["interval"] == 2


def test_a_boards_app_has_settings_that_outlive_a_reset(bench):
    app = """
        import asyncio
        settings = {"limit": 30}
        LIMITS = {"limit": (0, 100)}
        async def main(node):
            print("limit is", settings["limit"])
    """
    board = bench.board(app)
    linux = bench.linux()
    done = roamcast("set", 7, "limit=45", "--state", linux.state)
    assert done.stdout.startswith("node 7: acknowledged after "), done.stderr
    board.press_reset()
    board.wait_to_print("limit is 45")


@pytest.mark.parametrize(
    ("app", "cause"), [("def read():\n    1 / 0", SLEEP), ("while True:\n    pass", WATCHDOG)]
)
def test_a_leaf_whose_app_fails_or_has_hung_still_calls_and_sleeps(bench, app, cause):
    linux = bench.linux()
    sensor = leaf(bench, app, cause)
    sensor.wait_to_print(ASLEEP)
    wait_for(lambda: linux.status()["leaves"])


def test_a_sensor_that_fails_does_not_cost_the_readings_before_it(bench):
    with Client(bench.linux().state) as client:
        readings = client.subscribe("kind = 'air'")
        leaf(bench, "def read():\n    yield {'kind': 'air'}\n    yield 1 / 0")
        assert readings.get(PATIENCE).source == 9


def test_flash_sees_a_leaf_come_up_before_sleep_takes_its_usb_port(bench):
    board = bench.blank(native_usb=True)
    board.put({"app.py": b"def read():\n    pass\n"})
    board.plug_in()
    done = roamcast("flash", board.port, "--key", bench.key, "--leaf", 600, "--id", 9)
    assert done.returncode == 0, done.stderr
    board.wait_to_print(ASLEEP)


def test_flash_refuses_what_a_leaf_cannot_use(bench):
    board = bench.blank()
    words = ["flash", board.port, "--key", bench.key, "--leaf", 1, "--id", 9, "--app"]
    assert "no `def read()`" in refusal(
        roamcast(*words, ROOT / "tools/roamcast_tools/cli/starter/files/sensor.py")
    )
    words.append(ROOT / "tools/roamcast_tools/cli/starter/files/leaf.py")
    assert "takes no --stack" in refusal(roamcast(*words, "--stack", "flood"))
