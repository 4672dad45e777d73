"""The Linux node's own costs, each against a baseline measured in the same run.

    python benchmarks/daemon.py

Forwarding: a publisher and a subscriber, both cores in this process, can hear only a real daemon
between them, over loopback UDP, with sealing and the full log. Events reach it one to a frame, in
bursts, as on a saturated channel. The baseline gets the same bursts and only sends each frame on.
Rates are per second of the forwarder's own CPU time, so other load on the machine matters little.
"""

import json
import random
import select
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from roamcast.link import Link
from roamcast.node import Node
from roamcast_host.daemon import monotonic_ms
from roamcast_host.keys import Cipher, new_key, write_key

ROAMCAST = str(Path(sys.executable).with_name("roamcast"))
BITRATE = 0  # no airtime budget, which would hold the daemon back
BURST, BURSTS = 64, 100
IDLE_SECONDS = 10
STARTS = 15
PATIENCE_MS = 20_000

BARE_LOOP = """
import socket, sys
radio = socket.socket(type=socket.SOCK_DGRAM)
radio.bind(("127.0.0.1", int(sys.argv[1])))
onward = ("127.0.0.1", int(sys.argv[2]))
print(flush=True)
while True:
    radio.sendto(radio.recv(65536), onward)
"""


class End:
    """A publisher or a subscriber, which is driven only when the benchmark says so."""

    def __init__(self, number: int, stack: str, key: bytes, relay: int) -> None:
        self.socket = bound_socket()
        self.socket.setblocking(False)
        self.relay = ("127.0.0.1", relay)
        self.link = Link("udp", bitrate=BITRATE)
        chance, ciphers = random.Random(number), [Cipher(key)]
        self.node = Node(
            number, [self.link], chance, monotonic_ms(), stack, ciphers=ciphers, log="off"
        )

    def ready(self) -> bool:
        return self.node.ready(monotonic_ms(), kept=False)

    def pull(self) -> list[bytes]:
        return [
            sent[0] for sent in iter(lambda: self.node.transmit(self.link, monotonic_ms()), None)
        ]

    def send(self, frames: list[bytes]) -> None:
        for frame in frames:
            self.socket.sendto(frame, self.relay)

    def step(self) -> None:
        with suppress(BlockingIOError):
            while True:
                self.node.receive(self.link, self.socket.recv(65536), monotonic_ms())
        self.node.advance(monotonic_ms())
        self.send(self.pull())


def bound_socket() -> socket.socket:
    made = socket.socket(type=socket.SOCK_DGRAM)
    made.bind(("127.0.0.1", 0))
    return made


def free_port() -> int:
    with bound_socket() as probe:
        return int(probe.getsockname()[1])


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9


@contextmanager
def running(*command: object) -> Iterator[subprocess.Popen[bytes]]:
    """A process, once it has printed its first line."""
    words = list(map(str, command))
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.terminate()


def node_command(folder: Path, name: str, port: int, peers: list[int], *more: str) -> list[object]:
    link = f"udp:127.0.0.1:{port},bitrate={BITRATE}"
    link += "".join(f",peer=127.0.0.1:{peer}" for peer in peers)
    return [
        ROAMCAST,
        "node",
        "--state",
        folder / name,
        "--key",
        folder / "key",
        "--link",
        link,
        *more,
    ]


def drive(ends: list[End], done, what: str) -> None:
    deadline = monotonic_ms() + PATIENCE_MS
    while not done():
        if monotonic_ms() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        select.select([end.socket for end in ends], [], [], 0.002)
        for end in ends:
            end.step()


def forwarding(folder: Path, key: bytes, stack: str) -> tuple[float, list[bytes]]:
    """Events forwarded per CPU second, and the frames of one burst."""
    port = free_port()
    ends = publisher, subscriber = [End(number, stack, key, port) for number in (1, 2)]
    subscriber.node.subscribe("kind = 'temp' and value > 30", monotonic_ms())
    peers = [end.socket.getsockname()[1] for end in ends]
    with running(*node_command(folder, stack, port, peers, "--stack", stack)) as daemon:
        settled = monotonic_ms() + 3000
        drive(ends, lambda: monotonic_ms() > settled, "routes")
        start = cpu_seconds(daemon)
        for burst in range(1, BURSTS + 1):
            frames = []
            for number in range(BURST):
                drive(ends, publisher.ready, "room to publish")
                reading = {"kind": "temp", "value": 31.5, "sensor": number}
                publisher.node.publish(reading, monotonic_ms())
                frames += publisher.pull()
            if len(frames) < BURST:
                raise RuntimeError("events shared frames, which would flatter the daemon")
            publisher.send(frames)
            due = burst * BURST
            # The publisher rests meanwhile, or on a busy machine it would repeat the whole burst.
            drive([subscriber], lambda due=due: len(subscriber.node.deliveries) == due, "events")
            publisher.step()
        return BURST * BURSTS / (cpu_seconds(daemon) - start), frames


def bare_forwarding(frames: list[bytes]) -> float:
    port = free_port()
    with bound_socket() as source, bound_socket() as sink:
        sink.settimeout(PATIENCE_MS / 1000)
        with running(sys.executable, "-c", BARE_LOOP, port, sink.getsockname()[1]) as loop:
            start = cpu_seconds(loop)
            for _ in range(BURSTS * 10):
                for frame in frames:
                    source.sendto(frame, ("127.0.0.1", port))
                for _ in frames:
                    sink.recv(65536)
            return len(frames) * BURSTS * 10 / (cpu_seconds(loop) - start)


def seconds_to_run(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True)
    return time.perf_counter() - start


def at_rest(folder: Path) -> dict[str, float]:
    """A default node with one neighbour and no traffic."""
    one, two = free_port(), free_port()
    with (
        running(*node_command(folder, "idle", one, [two])) as daemon,
        running(*node_command(folder, "neighbour", two, [one])),
    ):
        start = cpu_seconds(daemon)
        time.sleep(IDLE_SECONDS)
        idle = (cpu_seconds(daemon) - start) / IDLE_SECONDS
        memory = Path(f"/proc/{daemon.pid}/status").read_text().split("VmRSS:")[1]
        publish = [ROAMCAST, "pub", "--state", folder / "idle", "n=1"]
        starts = [
            (seconds_to_run(sys.executable, "-c", "pass"), seconds_to_run(*publish))
            for _ in range(STARTS)
        ]
    bare, pub = (statistics.median(times) for times in zip(*starts, strict=True))
    return {
        "node_start_cpu_ms": round(start * 1000),
        "idle_cpu_percent": round(idle * 100, 3),
        "resident_mb": round(int(memory.split()[0]) * 1024 / 1e6, 1),
        "interpreter_ms": round(bare * 1000, 1),
        "pub_ms": round(pub * 1000, 1),
        "pub_to_interpreter": round(pub / bare, 2),
    }


def measure() -> dict[str, float]:
    figures = {}
    with tempfile.TemporaryDirectory() as name:
        folder, key = Path(name), new_key()
        write_key(folder / "key", key)
        for stack in ("adaptive", "flood"):
            rate, frames = forwarding(folder, key, stack)
            bare = bare_forwarding(frames)
            figures[f"{stack}_events_per_second"] = round(rate)
            figures[f"{stack}_bare_frames_per_second"] = round(bare)
            figures[f"bare_to_{stack}"] = round(bare / rate, 1)
        return figures | at_rest(folder)


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
