"""Real daemons and real commands, started as a user would start them."""

import functools
import itertools
import json
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

from roamcast_host.client import Client

ROAMCAST = [sys.executable, "-m", "roamcast_tools.cli"]
PATIENCE = 60  # seconds; only a failing test waits this long
POLL = 0.02
_BLOCK = 500  # ports


def roamcast(*words, stdin="", prefix=(), env=None):
    """Runs a command to its end. With bytes for `stdin`, its output is bytes too."""
    return subprocess.run(
        [*prefix, *ROAMCAST, *map(str, words)],
        input=stdin,
        capture_output=True,
        text=isinstance(stdin, str),
        timeout=PATIENCE,
        env=env,
    )


def refusal(done):
    """The message of a command that must have turned down its input."""
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def wait_for(condition, seconds=None):
    end = time.monotonic() + (seconds or PATIENCE)  # read now, since the slow guest raises it
    while not (result := condition()):
        assert time.monotonic() < end, "the condition never held"
        time.sleep(POLL)
    return result


def free_ports(count):
    """UDP ports that stay free until they are used, and while a node that had them restarts."""
    once_round = itertools.islice(_own_ports(), _BLOCK - 1)
    return list(itertools.islice(filter(_is_free, once_round), count))


@functools.cache
def _own_ports():
    """A block that no other test process has, below the ports that the kernel hands out."""
    for first in range(20_000, 32_000, _BLOCK):
        with suppress(OSError):
            socket.create_server(("127.0.0.1", first)).detach()  # The claim ends with the process.
            return itertools.cycle(range(first + 1, first + _BLOCK))
    raise OSError("every block of test ports is taken")


def _is_free(port):
    with socket.socket(type=socket.SOCK_DGRAM) as probe, suppress(OSError):
        probe.bind(("127.0.0.1", port))
        return True
    return False


def udp_link(port, *peers):
    return ",".join([f"udp:127.0.0.1:{port}", *(f"peer=127.0.0.1:{peer}" for peer in peers)])


class Command:
    """A command that keeps running, and whose output is read line by line."""

    def __init__(self, words, prefix=()):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen([*prefix, *ROAMCAST, *map(str, words)], text=True, **pipes)
        self.messages = []
        self._lines = queue.Queue()
        self._readers = [
            threading.Thread(target=_copy, args=pair)
            for pair in (
                (self.process.stdout, self._lines.put),
                (self.process.stderr, self.messages.append),
            )
        ]
        for reader in self._readers:
            reader.start()

    def event(self):
        return json.loads(self._lines.get(timeout=PATIENCE))

    def wait_to_say(self, text, times=1):
        def said():
            ended = not self._readers[1].is_alive()
            enough = sum(text in message for message in self.messages) >= times
            assert enough or not ended, "".join(self.messages)
            return enough

        wait_for(said)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        status = self.process.wait(PATIENCE)
        for reader in self._readers:
            reader.join()
        self.process.stdin.close()
        return status


def _copy(stream, put):
    with stream:
        for line in stream:
            put(line)


class Daemon:
    def __init__(self, machine, state, words, prefix):
        self.state = state
        self._start = lambda: machine.command("node", "--state", state, *words, prefix=prefix)
        self.start()

    def start(self):
        self.command = self._start()
        self.command.wait_to_say("is up")

    def kill(self):
        self.command.stop(signal.SIGKILL)

    def status(self):
        with Client(self.state) as client:
            return client.status()

    def publish(self, keep=0, **attrs):
        with Client(self.state) as client:
            return client.publish(attrs, keep)

    def wait_for_neighbours(self, *others):
        boots = {other.status()["boot"] for other in others}
        wait_for(lambda: boots <= {each["boot"] for each in self.status()["neighbours"]})

    def records(self):
        files = sorted((self.state / "log").iterdir())
        return [json.loads(line) for path in files for line in path.read_text().splitlines()]


class Machine:
    """Starts things in a folder. At the end it kills them, and requires that none has crashed."""

    def __init__(self, folder):
        self.folder = folder
        self._commands = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for command in self._commands:
            command.stop(signal.SIGKILL)
        for command in self._commands:
            assert "Traceback" not in "".join(command.messages), "".join(command.messages)

    def command(self, *words, prefix=()):
        self._commands.append(Command(words, prefix))
        return self._commands[-1]

    def node(self, name, *words, prefix=()):
        return Daemon(self, self.folder / name, words, prefix)

    def lone_node(self, *words, name="lone"):
        return self.node(name, "--open", "--link", udp_link(*free_ports(2)), *words)

    def pair(self, first_words, second_words):
        one, two = free_ports(2)
        first = self.node("first", "--id", 1, "--link", udp_link(one, two), *first_words)
        second = self.node("second", "--id", 2, "--link", udp_link(two, one), *second_words)
        return first, second

    def subscriber(self, node, *words):
        command = self.command("sub", "--state", node.state, *words)
        command.wait_to_say("subscribed")
        return command
