import json

import pytest

from boards import Bench
from gateways import Mosquitto
from needs import tool
from nodes import wait_for

pytestmark = pytest.mark.slow


def test_readings_go_from_two_boards_to_mqtt_and_a_command_and_an_update_come_back(follow, machine):
    tool("mosquitto_sub")
    with Bench(machine) as bench, Mosquitto(machine.folder) as broker:
        boards = [bench.blank(flash_kb=1024).plug_in() for _ in range(3)]
        stand_ins = {f"/dev/ttyUSB{n}": board.port for n, board in enumerate(boards)} | {
            "-h localhost": f"-h 127.0.0.1 -p {broker.port}",
            "mosquitto_sub": "stdbuf -oL mosquitto_sub -d",  # so that it says when it is ready
            "mqtt://localhost": f"{broker.url} --listen 127.0.0.1:0",
            # A leaf calls for under a second. If its parent stalls, the reading needs another wake.
            "--leaf 300": "--leaf 3",
            "every 300 s": "every 3 s",
            "--to greenhouse": "--to greenhouse --probation 2",
        }
        with follow("docs/start/walk-sensors.md", stand_ins) as walk:
            walk.skip("pip install")
            walk.run("roamcast init")
            walk.run("roamcast keygen")
            for _ in boards:
                walk.run("roamcast flash")
            readings = walk.start("mosquitto_sub").wait_to_say("SUBACK")
            walk.start("roamcast node").wait_to_say("is up")
            walk.start("roamcast gateway").wait_to_say("connected to the MQTT broker")
            readings.wait_to_say("greenhouse/soil {").wait_to_say("orchard/soil {")

            assistant = broker.client("homeassistant/#")

            def soil_sensors():
                configs = [json.loads(message.payload) for message in list(assistant.heard)]
                soil = [config for config in configs if config["name"] == "Soil"]
                return {config["device"]["name"]: config["unit_of_measurement"] for config in soil}

            wait_for(lambda: soil_sensors() == {"greenhouse": "mV", "orchard": "mV"})
            walk.run("mosquitto_pub")
            boards[1].wait_to_print("pin 2 is 1")

            walk.run("sed")
            walk.run("roamcast update")
            assert "EVERY_S = 30" in (walk.folder / "sensor.py").read_text()
            boards[1].wait_to_print("node 1 is up", 2)
