"""What `ibss:` and `espnow:` share: they set an interface up, keep it so, and put it back."""

import errno
import json
import logging
import signal
import socket
import subprocess
import sys
from asyncio import AbstractEventLoop
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from roamcast.errors import Refused
from roamcast.link import Link
from roamcast_radio import interface, probe
from roamcast_radio.base import SocketRadio, Spec, interface_index
from roamcast_radio.setting import Setting

CHECK_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 60
_TUNER_SECONDS = 600
_UP = "up"


class TunerProcess:
    """One run of `roamcast_radio.tuner`."""

    def __init__(self, task: str, name: str, setting: Setting) -> None:
        request = json.dumps([task, name, setting])
        command = [sys.executable, "-P", "-m", "roamcast_radio.tuner", request]
        # The child inherits the mask, so Ctrl-C or systemd can't stop it with its work half done.
        with _uninterrupted():
            self._child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
            )

    def done(self) -> bool:
        return self._child.poll() is not None

    def answer(self) -> dict[str, Any]:
        with self._child as child:
            try:
                answer: dict[str, Any] = json.loads(child.communicate(timeout=_TUNER_SECONDS)[0])
            except (subprocess.TimeoutExpired, ValueError):
                child.kill()
                raise Refused("the process that sets up the interface gave no answer") from None
        if "refused" in answer:
            raise Refused(answer["refused"])
        return answer


@contextmanager
def _uninterrupted() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class WifiRadio(SocketRadio):
    """A subclass names its socket's kind and protocol, and frames what it sends and hears."""

    socket_kind: socket.SocketKind
    protocol: int

    def __init__(self, link: Link, spec: Spec, wanted: Setting) -> None:
        if interface.has_node(interface_index(spec.target)):
            raise Refused(f"another link or node uses {spec.target} already")
        super().__init__(link, interface.packet_socket(self.socket_kind))
        self._claim = interface.packet_socket(socket.SOCK_DGRAM)
        self._spec = spec
        self._name = spec.target
        self._wanted = wanted
        self._before: Setting | None = None
        self._tuner: TunerProcess | None = None
        self._state = _UP
        self._rejoins = 0
        self._pause = 1
        self._next_try = 0.0
        try:
            self._claim.bind((self._name, interface.CLAIM))  # from now on other nodes keep off
            with _uninterrupted():  # a stop must find `_before` set, if anything has changed
                answer = TunerProcess("tune", self._name, wanted).answer()
                self._before = Setting(*answer["before"])
            self._on_tuned(answer)
        except BaseException:
            self.close()
            raise

    def watch(self, loop: AbstractEventLoop, readable: Callable[[], None]) -> None:
        super().watch(loop, readable)
        self._timer = loop.call_later(CHECK_SECONDS, self._check)

    def unwatch(self) -> None:
        super().unwatch()
        self._timer.cancel()

    def status(self) -> dict[str, Any]:
        return {"state": self._state, "rejoins": self._rejoins, "spec": self._spec.text}

    def close(self) -> None:
        with _uninterrupted():
            if self._tuner:
                with suppress(Refused):
                    self._tuner.answer()
            try:
                if self._before:
                    TunerProcess("restore", self._name, self._before).answer()
            except (Refused, OSError) as error:
                logging.warning("%s is not as it was found: %s", self._name, error)
            self._tuner = self._before = None
            self._claim.close()
            super().close()

    def _transmit(self, data: bytes, destination: bytes = b"") -> None:
        if self._state != _UP:  # the interface may be on somebody else's network by now
            raise OSError(errno.ENETDOWN, self._state)
        self._socket.sendto(data, (self._name, self.protocol, 0, 0, destination))

    def _on_tuned(self, answer: dict[str, Any]) -> None:
        self._family = answer["family"]
        self._index = socket.if_nametoindex(self._name)
        self._claim.bind((self._name, interface.CLAIM))  # again, if it was unplugged
        self._socket.bind((self._name, self.protocol))
        self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)  # forget that it was down

    def _still_tuned(self, now: Setting) -> bool:
        """Called at every check while the link is up, with the interface's present setting."""
        raise NotImplementedError

    def _check(self) -> None:
        self._timer = self._loop.call_later(CHECK_SECONDS, self._check)
        try:
            if self._tuner:
                self._finish_rejoining(self._tuner)
            elif self._state != _UP or not self._healthy():
                self._start_rejoining()
        except (Refused, OSError) as error:
            self._report(str(error))

    def _healthy(self) -> bool:
        with suppress(OSError):  # unplugged
            now = probe.setting(self._family, self._index)
            if now.mode == self._wanted.mode and interface.is_up(self._name):
                return self._still_tuned(now)
        return False

    def _start_rejoining(self) -> None:
        # These two can last for days, and can be seen without the cost of a child.
        if self._name not in dict(socket.if_nameindex()).values():
            raise Refused(f"{self._name} is gone")
        if interface.blocks(self._name):
            raise Refused(f"rfkill blocks {self._name}")
        if self._state == _UP:
            self._report(f"{self._name} went down or was changed")
        if self._loop.time() >= self._next_try:
            self._tuner = TunerProcess("tune", self._name, self._wanted)

    def _finish_rejoining(self, tuner: TunerProcess) -> None:
        if not tuner.done():
            return
        self._tuner = None
        # Tries grow rarer while they fail, or while another program keeps undoing them.
        calm = self._loop.time() > self._next_try + _LONGEST_PAUSE_SECONDS
        self._pause = 1 if calm else min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        self._next_try = self._loop.time() + self._pause
        self._on_tuned(tuner.answer())
        self._rejoins += 1
        self._state = _UP
        logging.info("link %s is back", self.link.name)

    def _report(self, state: str) -> None:
        if state != self._state:
            self._state = state
            logging.warning("link %s waits: %s", self.link.name, state)
