"""Files between real daemons, through the commands and both clients."""

import asyncio
import hashlib
import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from drivers import Pair
from files import content
from nodes import PATIENCE, Machine, free_ports, refusal, roamcast, udp_link, wait_for
from roamcast.errors import NoReply, NoSubscriber, Refused
from roamcast_host import destination, protocol
from roamcast_host.client import AsyncClient, Client
from roamcast_host.destination import Destination
from roamcast_host.transfers import Transfers
from roamcast_host.upload import Upload

pytestmark = pytest.mark.slow

DATA = content(100_000)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    one, two = free_ports(2)
    with Machine(tmp_path_factory.mktemp("pair")) as machine:
        nodes = [
            machine.node(f"n{id}", "--open", "--id", id, "--link", f"{udp_link(*ports)},bitrate=0")
            for id, ports in ((1, (one, two)), (2, (two, one)))
        ]
        nodes[0].wait_for_neighbours(nodes[1])
        yield nodes


@pytest.fixture
def ends(pair, tmp_path):
    """A client of each node, a file, and a thread for whichever call has to wait."""
    (tmp_path / "map.bin").write_bytes(DATA)
    with Client(pair[0].state) as sender, Client(pair[1].state) as receiver:
        pool = ThreadPoolExecutor()
        yield SimpleNamespace(
            sender=sender,
            receiver=receiver,
            path=tmp_path / "map.bin",
            out=tmp_path / "out",
            send=lambda *words, **more: pool.submit(sender.send_file, *words, **more),
        )
        pool.shutdown()


def blocks(node):
    return node.status()["counters"].get("blocks", 0)


def test_the_commands_move_a_file_and_a_plain_subscriber_sees_nothing(pair, ends, machine):
    plain = machine.subscriber(pair[1], "kind = 'map'")
    words = ("--state", pair[1].state, "kind = 'map'", "--out", ends.out, "--count", 1)
    receiver = machine.command("receive", *words)
    receiver.wait_to_say("subscribed")
    done = roamcast("send", "--state", pair[0].state, ends.path, "kind=map", "n=3")
    assert (done.returncode, done.stdout) == (0, "map.bin is whole at node 2\n")
    assert (ends.out / "map.bin").read_bytes() == DATA and os.listdir(ends.out) == ["map.bin"]
    assert receiver.event() == {
        "path": str(ends.out / "map.bin"),
        "name": "map.bin",
        "size": len(DATA),
        "sha256": hashlib.sha256(DATA).hexdigest(),
        "source": 1,
        "attrs": {"kind": "map", "n": 3},
    }
    assert receiver.process.wait(PATIENCE) == 0
    assert pair[0].publish(kind="map") == plain.event()["id"]


def test_the_commands_refuse_bad_input(pair, ends, tmp_path):
    with open(tmp_path / "large", "wb") as large:
        large.truncate((64 << 20) + 1)
    os.mkfifo(tmp_path / "pipe")
    for words, cause in (
        (("send", tmp_path / "large"), "64 MiB"),
        (("send", tmp_path / "pipe"), "not a regular file"),
        (("send", "/proc/version"), "longer than its stated size"),
        (("send", tmp_path / "none"), "No such file"),
        (("send", ends.path, "file.size=1"), "set by the node"),
        (("receive", "a) OR (b", "--out", ends.out), "a) OR (b"),
        (("receive", "TRUE", "--out", ends.path), "it is a file"),
    ):
        assert cause in refusal(roamcast(*words, "--state", pair[0].state))
    assert not ends.out.exists()


def test_a_subscriber_to_events_is_no_receiver(ends):
    ends.receiver.subscribe("roamcast IS NOT NULL OR TRUE")
    ends.receiver.receive_files("kind = 'other'", ends.out)
    with pytest.raises(NoSubscriber, match="no node is known"):
        ends.sender.send_file(ends.path, {"kind": "map"}, wait=1)


def test_a_receiver_that_never_reads_is_given_up_and_named(ends):
    ends.receiver.receive_files("kind = 'slow'", ends.out)
    with pytest.raises(NoReply, match=r"node 2 has 0 of 100000|never answered"):
        ends.sender.send_file(ends.path, {"kind": "slow"}, wait=PATIENCE, timeout=1)


def test_a_sender_goes_on_reporting_while_a_receiver_is_stuck(ends):
    ends.receiver.receive_files("kind = 'stuck'", ends.out)
    told = []

    def progress(receipts):
        told.append(receipts)
        if receipts and told[-3:] == [receipts] * 3:
            raise EOFError

    with pytest.raises(EOFError):
        ends.sender.send_file(
            ends.path, {"kind": "stuck"}, wait=PATIENCE, timeout=PATIENCE, progress=progress
        )


def test_a_name_is_never_overwritten_and_the_same_file_travels_once(pair, ends):
    files = ends.receiver.receive_files("kind = 'twice'", ends.out)
    (ends.out / "map.bin").symlink_to(ends.out / "elsewhere")
    sent = []
    for _ in range(2):
        sending = ends.send(ends.path, {"kind": "twice"}, wait=PATIENCE)
        assert files.get(PATIENCE).name == "map-1.bin" and sending.result() == [2]
        sent.append(blocks(pair[0]))
    assert sorted(os.listdir(ends.out)) == ["map-1.bin", "map.bin"] and sent[0] == sent[1]


def test_a_file_that_does_not_fit_is_refused_before_it_travels(pair, ends):
    class Crowded(Destination):
        def check_room(self, offer, have, promised, state):
            super().check_room(offer, have, 1 << 60, state)

    reasons = []
    files = ends.receiver.receive_files(
        "kind = 'big'", Crowded(ends.out), refused=lambda _, reason: reasons.append(reason)
    )
    before, sending = blocks(pair[0]), ends.send(ends.path, {"kind": "big"}, wait=PATIENCE)
    while not sending.done():
        assert files.get(0.1) is None
    with pytest.raises(Refused, match=r"node 2 refused the file \(no room"):
        sending.result()
    assert blocks(pair[0]) == before and len(reasons) == 1 and os.listdir(ends.out) == []


def test_a_name_from_the_socket_stays_in_the_folder(pair, ends):
    files = ends.receiver.receive_files("kind = 'odd'", ends.out)
    with closing(socket.socket(socket.AF_UNIX)) as raw:
        protocol.at_socket(pair[0].state, raw.connect)
        fields = {"name": "../.\x1b[2Jrc", "size": 0, "wait_ms": 1000 * PATIENCE}
        raw.sendall(protocol.request("send", attrs={"kind": "odd"}, **fields))
        raw.sendall(protocol.request("offer"))
        assert files.get(PATIENCE).path == str(ends.out / "__[2Jrc")
        assert any(json.loads(line)["type"] == "sent" for line in raw.makefile())


def test_the_asyncio_client_serves_two_folders_here_and_one_there(pair, ends):
    async def main():
        async with AsyncClient(pair[0].state) as here, AsyncClient(pair[1].state) as there:
            clients = {"a": here, "b": there, "c": there}
            folders = [await c.receive_files("n = 9", ends.out / n) for n, c in clients.items()]
            while not (await here.status())["routes"]:
                await asyncio.sleep(0.05)
            sending = here.send_file(ends.path, {"n": 9}, progress=receipts.append)
            return await asyncio.gather(sending, *map(anext, folders))

    receipts = []
    nodes, *files = asyncio.run(asyncio.wait_for(main(), PATIENCE))
    assert nodes == [1, 2] and [each.state for each in receipts[-1]] == ["done", "done"]
    assert [(ends.out / name / "map.bin").read_bytes() for name in "abc"] == [DATA] * 3
    assert {file.source for file in files} == {1}


def test_a_sender_hears_that_a_receiver_was_closed(ends):
    files = ends.receiver.receive_files("kind = 'quits'", ends.out)

    def progress(receipts):
        if receipts and receipts[0].state == "left":
            raise EOFError
        if receipts:
            files.close()

    with pytest.raises(EOFError):
        ends.sender.send_file(
            ends.path, {"kind": "quits"}, wait=PATIENCE, timeout=PATIENCE, progress=progress
        )


def test_a_receiver_that_stops_after_one_file_has_written_only_that(ends, tmp_path):
    """Both are whole at the node before the client reads either."""
    waiting = set()

    class Patient(Destination):
        def find(self, offer):
            wait_for(lambda: len(waiting) == 2)

    def send(name):
        (tmp_path / name).write_bytes(name.encode() * 10)
        more = {"wait": PATIENCE, "progress": lambda receipts: receipts and waiting.add(name)}
        return ends.send(tmp_path / name, {"kind": "one"}, **more)

    with Client(ends.sender.state) as client:
        files = client.receive_files(
            "kind = 'one'", Patient(ends.out), progress=lambda *_: time.sleep(0.2)
        )
        sendings = [send(name) for name in "ab"]
        first = files.get(PATIENCE)
        written = os.listdir(ends.out)
        assert {first.name, files.get(PATIENCE).name} == {"a", "b"}
        assert [sending.result() for sending in sendings] == [[1], [1]]
    assert written == [first.name]


def test_a_file_that_changes_while_it_is_read_is_not_offered(tmp_path):
    (path := tmp_path / "log").write_bytes(DATA)
    with Upload(path, {}, 1, 1, None) as upload:
        lines = upload.lines()
        next(lines)
        os.truncate(path, 10)
        with pytest.raises(Refused, match="changed while"):
            list(lines)


def test_a_part_that_is_resumed_needs_no_room_a_second_time(pair, ends, monkeypatch):
    files = ends.receiver.receive_files("kind = 'tight'", ends.out)
    data = content(10_000, 7)
    ends.path.write_bytes(data)
    (pair[1].state / "files" / hashlib.sha256(data).hexdigest()[:32]).write_bytes(data[:9000])
    monkeypatch.setattr(destination, "free_bytes", lambda _: 11_000)
    sending = ends.send(ends.path, {"kind": "tight"}, wait=PATIENCE)
    wait_for(lambda: files.get(0.1) or sending.done())
    assert sending.result() == [2] and (ends.out / "map.bin").read_bytes() == data


def test_a_node_that_stops_keeps_no_copy_of_what_it_has_handed_over(machine, tmp_path):
    node = machine.lone_node()
    (tmp_path / "a").write_bytes(DATA)
    with Client(node.state) as client, ThreadPoolExecutor() as pool:
        files = client.receive_files("TRUE", tmp_path / "out")
        pool.submit(client.send_file, tmp_path / "a", {}, timeout=1)
        assert files.get(PATIENCE)
        assert node.command.stop() == 0
    assert os.listdir(node.state / "files") == []


def test_parts_that_nobody_resumes_go_after_a_week(tmp_path):
    pair = Pair()
    (tmp_path / "files").mkdir()
    for days in (6, 8):
        (part := tmp_path / f"files/{days}").write_bytes(b"part")
        os.utime(part, (0, time.time() - days * 86_400))
    Transfers(pair.receiver, tmp_path)
    pair.ticks[0] += 3_600_000
    pair.receiver.turn()
    assert os.listdir(tmp_path / "files") == ["6"]
