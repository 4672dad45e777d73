import json
import os
import socket
import tty
from functools import reduce
from operator import xor

import pytest

from nodes import PATIENCE, wait_for
from roamcast.errors import Refused
from roamcast_host import sensors
from roamcast_host.client import Client
from roamcast_host.position import Fix, from_gpsd, from_nmea, source
from roamcast_tools.cli import main

NOON = 1_767_268_800_000  # of 1 January 2026
RMC = "GNRMC,120000.50,A,4530.000,N,00915.000,W,0.1,0.0,010126,,,A"
TPV = {"class": "TPV", "mode": 3, "time": "2026-01-01T12:00:00.500Z", "lat": 45.5, "lon": -9.25}
HERE = {"lat": 45.5, "lon": -9.25}


def sentence(text):
    return f"${text}*{reduce(xor, text.encode()):02X}\r\n".encode()


def test_a_fix_is_read_with_its_time():
    fix = Fix(45.5, -9.25, NOON + 500)
    assert from_nmea(b"\xb5\x62\x01" + sentence(RMC)) == fix
    assert from_gpsd(json.dumps(TPV).encode()) == fix


def test_a_date_from_before_the_week_number_wrapped_is_put_right():
    assert from_nmea(sentence(RMC.replace("010126", "180506"))).wall == NOON + 500


def test_a_file_that_holds_no_fix_gives_no_position(tmp_path):
    (tmp_path / "place").write_text("0.0 0.0")
    with pytest.raises(Refused, match="without a fix"):
        next(source(f"file:{tmp_path / 'place'}")())
    (tmp_path / "place").write_text("0.0 9.5")
    assert next(source(f"file:{tmp_path / 'place'}")()) == Fix(0, 9.5)


@pytest.mark.parametrize(
    "line",
    [
        sentence(RMC.replace(",A,", ",V,")),
        sentence(RMC.replace("4530", "9930")),
        sentence(RMC.replace("4530.000,N", ",")),
        sentence(RMC.replace("120000.50", "")),
        sentence(RMC.replace("010126", "459926")),
        sentence("GPRMC,"),
        sentence(RMC.replace("4530.000", "0000.000").replace("00915.000", "00000.000")),
        sentence(RMC.replace(",,,A", ",,,N")),
        sentence(RMC).replace(b"4530", b"4531"),
        sentence(RMC)[:40],
        sentence(RMC).replace(b"N,0", b"\xff,0"),
    ],
)
def test_a_void_or_garbled_sentence_gives_nothing(line):
    assert from_nmea(line) is None


@pytest.mark.parametrize(
    "change",
    [
        {"mode": 1},
        {"class": "SKY"},
        {"lat": None},
        {"lon": 1e999},
        {"time": "soon"},
        {"lat": 0, "lon": 0.0},
    ],
)
def test_other_reports_of_gpsd_give_nothing(change):
    assert from_gpsd(json.dumps(TPV | change).encode()) is None


@pytest.mark.slow
def test_gpsd_is_asked_again_after_it_hangs_up_and_its_fix_is_reported(machine):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        node = machine.lone_node("--position", f"gpsd:127.0.0.1:{server.getsockname()[1]}")
        server.accept()[0].close()
        with server.accept()[0] as gpsd:
            assert gpsd.recv(100) == b'?WATCH={"enable":true,"json":true};\n'
            gpsd.sendall(b'{"class":"VERSION"}\r\n[]\n' + json.dumps(TPV).encode() + b"\r\n")
            clock = wait_for(lambda: [r for r in node.records() if r.get("source") == "gps"])
    assert 0 <= clock[0]["wall"] - NOON - 500 < 1000 * PATIENCE
    assert [(r["lat"], r["lon"]) for r in node.records() if "lat" in r] == [(45.5, -9.25)]


@pytest.mark.slow
def test_a_receiver_may_be_plugged_in_later(machine):
    port = machine.folder / "gps"
    node = machine.lone_node("--position", f"nmea:{port},baud=4800")
    wait_for(lambda: str(port) in node.status()["position"]["error"])
    outer, inner = os.openpty()
    tty.setraw(inner)
    port.symlink_to(os.ttyname(inner))
    wait_for(lambda: os.write(outer, sentence(RMC)) and node.status()["position"] == HERE)
    os.close(outer)
    os.close(inner)
    assert node.command.stop() == 0


@pytest.mark.slow
def test_a_position_from_a_file_goes_into_telemetry(machine):
    (machine.folder / "place").write_text("45.5, -9.25\r\n")
    node = machine.lone_node("--position", f"file:{machine.folder / 'place'}")
    wait_for(lambda: node.status()["position"] == HERE)
    with Client(node.state) as client:
        report = client.subscribe("roamcast = 'telemetry' and lat > 0").get(PATIENCE).attrs
    assert report.items() >= HERE.items() and report["free"] > 0


@pytest.mark.parametrize(
    "source", ["gps", "gpsd:host", "gpsd:host:99999", "nmea:", "nmea:x,baud=0"]
)
def test_an_unknown_source_is_refused(tmp_path, capsys, source):
    words = ("--open", "--link", "udp:127.0.0.1:0", "--state", str(tmp_path), "--position", source)
    assert main(["node", *words]) == 2
    assert "position must be gpsd" in capsys.readouterr().err


def test_the_battery_is_the_one_that_powers_the_machine(tmp_path):
    for name, files in {
        "AC": {"type": "Mains"},
        "BAD": {"type": "Battery", "scope": "Device", "capacity": "5"},
        "BAT0": {"type": "Battery", "present": "0"},
        "BAT1": {"type": "Battery", "capacity": "81", "voltage_now": "3912000"},
    }.items():
        (tmp_path / name).mkdir()
        for file, text in files.items():
            (tmp_path / name / file).write_text(text + "\n")
    assert sensors.battery(tmp_path) == {"battery": 81, "volts": 3.91}
    assert sensors.battery(tmp_path / "none") == {}
