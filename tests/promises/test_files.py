"""A file arrives whole, whoever is killed on the way."""

import os
import signal

import pytest

from files import content
from nodes import PATIENCE, wait_for

pytestmark = pytest.mark.slow

DATA = content(500_000)


def test_a_file_arrives_whole_through_kills_of_sender_relay_and_receiver(
    roamcast_network, machine, tmp_path
):
    network = roamcast_network(set=["topology={model = 'line', nodes = 3, spacing = 100}"])
    (tmp_path / "scan.bin").write_bytes(DATA)
    out, parts = tmp_path / "out", network.state(2) / "files"

    def receive():
        command = machine.command("receive", "--state", network.state(2), "n = 1", "--out", out)
        command.wait_to_say("subscribed")
        return command

    def send():
        words = ("--state", network.state(0), tmp_path / "scan.bin", "n=1", "--wait", PATIENCE)
        return machine.command("send", *words)

    def have():
        return sum(part.stat().st_size for part in parts.iterdir())

    def advance():
        """Waits for more of the file, and then holds it up, so that it can't end too soon."""
        before = have()
        network.heal()
        wait_for(lambda: have() > before)
        network.cut([2])
        assert have() < len(DATA) and os.listdir(out) == []

    receiver, sender = receive(), send()
    for node in (0, 1, 2):
        advance()
        network.restart(node)  # with SIGKILL
    advance()
    for command in (sender, receiver):
        command.stop(signal.SIGKILL)
    receiver, sender = receive(), send()
    network.heal()

    assert sender.process.wait(2 * PATIENCE) == 0, sender.messages
    assert receiver.event()["path"] == str(out / "scan.bin")
    assert os.listdir(out) == ["scan.bin"] and (out / "scan.bin").read_bytes() == DATA
