"""What needs no radio. `tests/roamcast_radio/in_guest.py` runs the doctor on Wi-Fi."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from line import Line
from needs import tool
from nodes import Machine, roamcast, wait_for
from roamcast_host.keys import new_key, write_key
from roamcast_radio.adapter import Cell
from roamcast_radio.obstacles import Facts
from roamcast_radio.setting import Setting
from roamcast_tools.cli import main
from roamcast_tools.field.doctor import machine, neighbours, wifi

WANTED = Setting("adhoc", True, 2412, "roamcast", "02:00:00:00:00:01")
JOINED = Cell("roamcast", WANTED.bssid, 2412, joined=True)


@pytest.fixture
def doctor(capsys, tmp_path):
    def run(*words):
        status = main(["doctor", "--state", str(tmp_path / "nobody"), *map(str, words)])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("cells", "levels", "words"),
    [
        ([JOINED, Cell("theirs", "02:00:00:00:00:02", 2412, False)], ["ok"], "joined 'roamcast'"),
        ([JOINED._replace(bssid="06:00:00:00:00:09")], ["warning"], "bssid=06:00:00:00:00:09"),
        ([JOINED._replace(frequency=2437)], ["problem"], "wants 'roamcast' on channel 1"),
        ([JOINED, JOINED._replace(frequency=2437, joined=False)], ["ok", "problem"], "is split"),
    ],
)
def test_the_cell_joined_is_compared_with_the_one_wanted(cells, levels, words):
    findings = list(wifi.cell(cells, WANTED))
    assert [finding.level for finding in findings] == levels
    assert words in f"{findings[-1].text} {findings[-1].fix}"


def test_a_pis_own_wifi_is_no_good_for_espnow():
    facts = Facts("wlan0", Setting("station"), ["monitor"], [2412], [], "DE", False, [], {})
    findings = wifi.adapter(facts, Setting("monitor", frequency=2412), "brcmfmac")
    [warning] = [finding for finding in findings if finding.level != "ok"]
    assert "can't inject frames" in warning.text


@pytest.mark.parametrize(
    ("script", "level"),
    [
        ("echo '30 (disconnected)'", "problem"),
        ("echo '10 (nicht verwaltet)'", "ok"),
        ("echo 'Error: NetworkManager is not running.' >&2; exit 8", "ok"),
    ],
)
def test_network_manager_is_asked_about_the_interface(tmp_path, monkeypatch, script, level):
    (tmp_path / "nmcli").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "nmcli").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert machine.owner("test0").level == level


@pytest.mark.parametrize("told", ["on the command line", "over D-Bus"])
def test_wpa_supplicant_is_found_holding_the_interface(monkeypatch, told):
    name = f"test{os.getpid()}"
    monkeypatch.setattr(machine, "SUPPLICANT_SOCKETS", Path("/run/unseen"))
    assert machine.owner(f"{name}x").level == "ok"
    option = "-u" if told == "over D-Bus" else f"-i{name}"
    stand_in = ["/sbin/wpa_supplicant", "-c", "read line", option]
    with (
        subprocess.Popen(stand_in, executable=tool("sh"), stdin=subprocess.PIPE),
        socket.socket(socket.AF_UNIX) as control,
    ):
        if told == "over D-Bus":  # an abstract name, as unseen as one in a closed folder
            control.bind(f"\0/var/run/unseen/{name}")
        wait_for(lambda: machine.owner(name).text == f"wpa_supplicant holds {name}")
        assert machine.owner(f"{name}x").level == "ok"


def test_strangers_are_told_apart_only_if_the_key_is_known():
    records = [{"node": 1, "sealed": True, "unread": "other_key"}, {"node": 2, "sealed": False}]
    said = {
        sealed: [finding.text for finding in neighbours.overheard(records * 2, sealed)]
        for sealed in (True, False, None)
    }
    assert said == {
        True: ["heard 2 neighbours with another key: nodes 1, 2"],
        False: ["heard 1 neighbour with another key: node 1"],
        None: [],
    }


@pytest.mark.slow
def test_a_node_that_hears_only_another_key_has_a_problem(tmp_path, doctor):
    keys = [tmp_path / "one.key", tmp_path / "two.key"]
    for key in keys:
        write_key(key, new_key())
    with Machine(tmp_path) as here:
        first, _ = here.pair(["--key", keys[0]], ["--key", keys[1]])
        wait_for(lambda: first.status()["drops"].get("other_key"))
        status, text = doctor("--state", first.state, "--key", keys[1])
    assert status == 1
    assert "with another key\n           fix: give all nodes one key file" in text
    assert "it runs with other keys than the file's" in text


@pytest.mark.slow
def test_missing_privileges_and_a_lowered_interface_are_named(tmp_path):
    with Line(1) as line:
        line.ip(0, "link add near type veth peer name far")
        prefix = [*line.prefix(0), tool("unshare"), "--user"]  # a user with no rights there
        done = roamcast("doctor", "--link=packet:far", "--json", "--state", tmp_path, prefix=prefix)
    texts = [finding["text"] for finding in json.loads(done.stdout)]
    assert (done.returncode, texts) == (1, ["this user lacks CAP_NET_RAW", "far is down"])


@pytest.mark.parametrize(
    ("word", "status", "words"),
    [
        ("--link=udp:", 0, "udp: needs no privileges"),
        ("--link=ibss:lo", 1, "lo is not a Wi-Fi interface"),
        ("--link=espnow:nosuch0", 1, "there is no interface 'nosuch0'\n           fix: choose"),
        ("--link=serial:/dev/nosuch0", 1, "there is no /dev/nosuch0"),
        (f"--link=serial:{__file__}", 1, "is not a serial port"),
        ("--link=wlan0", 2, "a link starts with"),
        ("--link=ibss:lo,channel=six", 2, "channel must be a whole number"),
        ("--duration=-1", 2, "--duration must be from 0"),
        ("--key=/nosuch", 2, "/nosuch"),
    ],
)
def test_the_exit_status_tells_a_problem_from_bad_input(doctor, word, status, words):
    result, text = doctor(word)
    assert (result, words in text) == (status, True), text


def test_a_nodes_settings_name_the_links(tmp_path, doctor):
    (tmp_path / "node.toml").write_text('open = true\nlink = "serial:/dev/nosuch0"\n')
    assert "there is no /dev/nosuch0" in doctor("--config", tmp_path / "node.toml")[1]
