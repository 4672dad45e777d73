"""The firmware's radio, and the limits of the stand-in that it is tested against."""

import os
import subprocess

from boards import STAND_INS
from needs import ROOT, tool
from nodes import free_ports

# The radio is in range of itself.
PRELUDE = """
import esp32, espnow, network
from portable import raises
from roamcast_firmware.radio import Radio
def echoes(radio):
    radio.send(b"frame")
    radio.check()
    return radio.espnow.irecv(0)[1] == b"frame"
"""


def run(code):
    [port] = free_ports(1)
    path = [STAND_INS, ".frozen", STAND_INS.parent, ROOT / "firmware"]
    environment = {"MICROPYPATH": os.pathsep.join(map(str, path)), "AIR": f"{port} {port}"}
    command = [tool("micropython"), "-c", PRELUDE + code]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_radio_that_has_gone_deaf_is_restarted_after_two_silent_minutes():
    run("""
radio = Radio(1)
assert echoes(radio)
network.WLAN.fault = "deaf"
for second in range(120):
    assert not echoes(radio)
assert echoes(radio)
""")


def test_eight_full_frames_fit_behind_anybodys_longest_and_the_rest_are_counted():
    run("""
radio = Radio(1)
radio.send(bytes(1470))
for _ in range(10):
    radio.send(bytes(250))
assert radio.check() == 2
""")


def test_wifi_may_be_short_of_memory_for_a_moment_but_not_for_good():
    run("""
radio = Radio(1)
esp32.psram = 4_000_000
for free in (1000, 1000, 30_000, 1000, 1000):
    esp32.free = free
    assert echoes(radio) == (free > 1000)
with raises(MemoryError, "Wi-Fi"):
    radio.check()
""")


def test_another_channel_is_not_heard():
    run("assert not echoes(Radio(6))")


def test_the_stand_in_keeps_the_documented_limits():
    run("""
radio, everybody = espnow.ESPNow(), b"\\xff" * 6
def fails(name, *arguments):
    with raises(OSError, "ESP_ERR_ESPNOW_" + name):
        radio.send(*arguments)
fails("NOT_INIT", everybody, b"x")
radio.active(True)
fails("NOT_FOUND", everybody, b"x")
radio.add_peer(everybody)
fails("IF", everybody, b"x")
fails("ARG", everybody, bytes(1471))
""")
