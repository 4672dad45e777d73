import grp
import os
import resource
import shutil
import signal
import socket
from contextlib import suppress

import pytest

from nodes import PATIENCE, free_ports, refusal, roamcast, udp_link, wait_for
from roamcast.wire.frame import describe
from roamcast_host.client import Client, NotStored


def test_sigterm_stops_the_node_cleanly_and_its_id_stays(machine):
    node = machine.lone_node()
    before = node.status()
    assert node.command.stop() == 0
    assert not (node.state / "node.sock").exists()
    node.start()
    after = node.status()
    assert after["id"] == before["id"]
    names = sorted(path.name for path in (node.state / "log").iterdir())
    assert names == [f"00000000-{before['boot']}.jsonl", f"00000001-{after['boot']}.jsonl"]
    assert {"boot", "stack", "clock"} <= {record["type"] for record in node.records()}


@pytest.mark.slow
def test_an_event_accepted_just_before_sigterm_still_leaves(machine):
    sender, receiver = machine.pair(*[["--open", "--stack=flood"]] * 2)
    subscriber = machine.subscriber(receiver, "TRUE")
    sender.publish(n=0)
    subscriber.event()
    with Client(sender.state) as client:
        ids = set(client.publish_all({"n": n, "pad": "x" * 1000} for n in range(30)))
    assert sender.command.stop() == 0
    assert {subscriber.event()["id"] for _ in ids} == ids


@pytest.mark.slow
def test_a_second_node_on_the_folder_is_refused_and_the_first_goes_on(machine):
    node = machine.lone_node("--id", 5)
    second = roamcast("node", "--state", node.state, "--open", "--link", udp_link(*free_ports(2)))
    assert "already" in refusal(second)
    assert node.status()["id"] == 5


@pytest.mark.slow
def test_two_nodes_with_one_id_say_so(machine):
    for node in machine.pair(*[["--open", "--id=5"]] * 2):
        node.command.wait_to_say("two nodes use the id 5")


def test_the_socket_is_private_however_long_its_path(machine):
    node = machine.lone_node(name="deep/" * 30 + "state")
    assert node.publish(n=1)
    modes = [(node.state / name).stat().st_mode & 0o777 for name in (".", "node.sock", "state")]
    assert modes == [0o700, 0o600, 0o600]


def test_a_group_can_be_let_in(machine):
    node = machine.lone_node("--group", grp.getgrgid(os.getgid()).gr_name)
    modes = [(node.state / name).stat().st_mode & 0o777 for name in (".", "node.sock", "state")]
    assert modes == [0o710, 0o660, 0o600]


@pytest.mark.slow
def test_every_frame_on_the_air_is_in_the_log_of_a_killed_node_and_noise_is_counted(machine):
    with socket.socket(type=socket.SOCK_DGRAM) as air:
        air.bind(("127.0.0.1", 0))
        air.settimeout(PATIENCE)
        (port,) = free_ports(1)
        node = machine.node("a", "--open", "--link", udp_link(port, air.getsockname()[1]))
        for noise in (b"", b"\xff" * 40, bytes(60000)):
            air.sendto(noise, ("127.0.0.1", port))
        wait_for(lambda: sum(node.status()["drops"].values()) == 3)
        heard = {describe(air.recv(2000), ())["frame"] for _ in range(2)}
        node.kill()
    assert heard <= {record["frame"] for record in node.records() if record["type"] == "tx"}


@pytest.mark.slow
def test_a_full_disk_fails_kept_events_only(machine):
    node = machine.lone_node()
    pid, unlimited = node.command.process.pid, resource.RLIM_INFINITY
    with Client(node.state) as client:
        everything = client.subscribe("TRUE")
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, unlimited))
        with pytest.raises(NotStored, match="was not published"):
            client.publish({"n": 1}, keep=60)
        client.publish({"n": 2})
        assert everything.get(PATIENCE).attrs == {"n": 2}
        assert client.status()["log_records_lost"] > 0
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        wait_for(lambda: client.status()["store_error"] is None)
        assert client.publish({"n": 3}, keep=60) == node.records()[-2]["event"]


@pytest.mark.slow
def test_a_write_that_fails_in_reserved_room_says_that_the_event_went_out(machine):
    node = machine.lone_node()
    pid, unlimited = node.command.process.pid, resource.RLIM_INFINITY

    def is_storing():
        with Client(node.state) as publisher, suppress(NotStored):
            return publisher.publish({"probe": 1}, keep=60)

    def went_out():
        """Not if one of the node's own writes fails first: it then refuses the event."""
        wait_for(is_storing)
        with (node.state / "state").open("ab") as state:
            state.write(bytes(100_000))
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, unlimited))
        with Client(node.state) as publisher, pytest.raises(NotStored) as refusal:
            publisher.publish({"n": 1}, keep=60)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        return "won't outlast a restart" in str(refusal.value)

    with Client(node.state) as client:
        numbered = client.subscribe("n >= 0")
        client.publish({"n": 0}, keep=60)
        wait_for(went_out)
        assert [numbered.get(PATIENCE).attrs["n"] for _ in range(2)] == [0, 1]


@pytest.mark.slow
def test_the_key_changes_under_a_running_network(machine):
    master = machine.folder / "master.key"
    copies = [machine.folder / "first.key", machine.folder / "second.key"]
    assert roamcast("keygen", master).returncode == 0
    for copy in copies:
        shutil.copy(master, copy)
    nodes = machine.pair(*(["--key", copy] for copy in copies))
    subscribers = [machine.subscriber(node, f"to = {place}") for place, node in enumerate(nodes)]
    original = nodes[0].status()["keys"]
    for done, step in enumerate(("--add", "--promote", "--retire"), 1):
        assert roamcast("keygen", master, step).returncode == 0
        for node, copy in zip(nodes, copies, strict=True):
            shutil.copy(master, copy)
            node.command.process.send_signal(signal.SIGHUP)
            node.command.wait_to_say("now using", times=done)
            for place in (0, 1):
                sent = nodes[1 - place].publish(to=place)
                assert subscribers[place].event()["id"] == sent
    final = nodes[0].status()["keys"]
    assert list(final) == ["current"]
    assert original != final == nodes[1].status()["keys"]

    secret = master.read_text().split()[-1]
    assert secret not in str([nodes[0].records(), nodes[0].command.messages, nodes[0].status()])
    copies[0].write_text("damaged")
    nodes[0].command.process.send_signal(signal.SIGHUP)
    nodes[0].command.wait_to_say("keeps the keys that it has")
    assert nodes[0].status()["keys"] == final
