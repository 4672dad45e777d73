"""A stand-in ESP32 on a pseudo-terminal: the real MicroPython, with the modules in `esp32/`.

The interpreter has a terminal of its own, and a thread is the cable between that and the port.
When the interpreter ends, the thread starts it again as the matching reset would.
"""

import functools
import json
import os
import select
import signal
import subprocess
import textwrap
import threading
import time
import tty

from interrupt import CTRL_C, try_to_interrupt
from needs import ROOT, tool
from nodes import free_ports, udp_link, wait_for
from roamcast_host.keys import new_key, write_key
from roamcast_tools.field.boards import bundle
from roamcast_tools.field.boards.install import CONFIG, MAIN
from roamcast_tools.field.owner import Member, obtain

STAND_INS = ROOT / "tests/support/esp32"
POWER, HARD, WATCHDOG, SLEEP, SOFT = range(1, 6)
_CAUSES = {0: SOFT, 98: SLEEP, 99: HARD, -signal.SIGALRM: WATCHDOG}
# A chip's ROM talks at every hard reset, and at another speed, that is noise.
_CHATTER = b"\x00\xfe#\x8c\xe0ets Jul 29 2019 12:21:46\r\n\r\nrst:0x1 (POWERON_RESET)\r\n#\xff\x1b["
_USB_LAG = 0.2  # seconds until a busy computer reads what a running board has printed


@functools.cache
def image(leaf):
    return bundle.code((), leaf)


_stage = functools.cache(bundle.stage)


class Bench:
    """Boards and Linux nodes that share a key, on an air of `size` places that all hear each other.

    In a `line`, each hears only the one made before it and the next. At the end it unplugs them.
    """

    def __init__(self, machine, size=3, line=False):
        self.machine = machine
        self._line = line
        self.key = machine.folder / "network.key"
        self._secret = new_key()
        write_key(self.key, self._secret)
        self._ports = free_ports(size)
        self._free = self._ports[:]
        self._boards = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for board in self._boards:
            board.unplug()

    def place(self):
        own = self._free.pop()
        at = len(self._free)
        near = self._ports[max(at - 1, 0) : at + 2] if self._line else self._ports
        return [own, *(port for port in near if port != own)]

    def enrol(self, node, kind="board"):
        """The settings by which a board knows the owner."""
        owner = obtain(None, self.key)
        owner.enrol(node, Member(kind))
        return {"id": node, "secret": owner.secret(node, Member(kind)).value.hex()}

    def blank(self, **hardware):
        """A board with MicroPython alone, not yet plugged in."""
        number = len(self._boards) + 1
        folder = self.machine.folder / f"board{number}"
        self._boards.append(Board(folder, self.place(), f"246f28{number:06x}", **hardware))
        return self._boards[-1]

    def board(self, app=None, heap="400k", cause=POWER, **settings):
        """A running board with the real image, put there without the time that flashing takes."""
        board = self.blank(heap=heap)
        config = {"v": 1, "mode": "node", "id": 7, "channel": 1, "keys": [self._secret.hex()]}
        config |= {"stack": "adaptive", "options": {}, "log": "brief", "log_kb": 64} | settings
        code = image(config["mode"] == "leaf") | _stage()
        board.put(code | {CONFIG: json.dumps(config).encode(), "main.py": MAIN})
        if app:
            board.put({"app.py": textwrap.dedent(app).encode()})
        for name in ("state", "log"):
            (board.flash / "node" / name).mkdir()
        return board.plug_in(cause)

    def linux(self, *words, name="linux"):
        link = udp_link(*self.place()) + ",mtu=250"
        return self.machine.node(name, "--key", self.key, "--link", link, *words)


class Board:
    """`air` is the board's UDP port, then those in its range. `flash_kb` makes a real littlefs.

    With `native_usb` the chip is its own USB device, and deep sleep loses what hasn't been read.
    """

    def __init__(
        self, folder, air, chip="246f28000001", flash_kb=None, heap="400k", native_usb=False
    ):
        folder.mkdir()
        self.port = folder / "port"
        self.flash = folder / "flash"
        if flash_kb:
            self.flash.write_bytes(b"\xff" * 1024 * flash_kb)
        else:
            self.flash.mkdir()
        self.rtc = folder / "rtc"
        self.rtc.touch()
        self.air = air
        self._native_usb = native_usb
        self._readable = 0
        self.printed = ""
        self.resets = []
        self.bootloader = None  # while there is one, it has the port and MicroPython hasn't
        self._command = [tool("micropython"), "-X", f"heapsize={heap}"]
        self._command += ["-i", STAND_INS / "power_on.py"]
        self._environment = {
            "MICROPYPATH": f"{STAND_INS}:.frozen",
            "AIR": " ".join(map(str, air)),
            "CHIP": chip,
            "RTC": str(self.rtc),
            "FLASH": str(self.flash),
        }
        self._thread = None

    def plug_in(self, cause=POWER):
        self._outer, self._port = os.openpty()
        tty.setraw(self._port)
        os.set_blocking(self._outer, False)
        self.device = os.ttyname(self._port)  # by this name mpremote waits on it, and doesn't poll
        self.port.symlink_to(self.device)
        self._inner, self._console = os.openpty()
        self._powered = True
        self._incoming = self._outgoing = b""
        self._boot(cause, raw=False)
        self._thread = threading.Thread(target=self._carry)
        self._thread.start()
        return self

    def unplug(self):
        """Cuts the power too."""
        if self._thread:
            self._powered = False
            self._thread.join()
            self._thread = None
            self._process.kill()
            self._process.wait()
            self.port.unlink()
            for descriptor in (self._outer, self._port, self._inner, self._console):
                os.close(descriptor)

    def press_reset(self):
        self._process.kill()

    def wait_to_print(self, text, times=1):
        try:
            wait_for(lambda: self.printed.count(text) >= times)
        except AssertionError:
            raise AssertionError(f"no {text!r} in {self.printed[-2000:]}") from None

    def put(self, files):
        for name, data in files.items():
            (self.flash / name).parent.mkdir(parents=True, exist_ok=True)
            (self.flash / name).write_bytes(data)

    def files(self):
        paths = [path for path in self.flash.rglob("*") if path.is_file()]
        return {str(path.relative_to(self.flash)): path.read_bytes() for path in paths}

    def _boot(self, cause, raw):
        tty.setraw(self._console)
        if cause == POWER:
            self.rtc.write_bytes(b"")
        self._raw = raw
        self._booting = raw
        self.resets.append(cause)
        self._outgoing += b"MPY: soft reboot\r\n" if cause == SOFT else _CHATTER
        self._process = subprocess.Popen(
            self._command,
            start_new_session=True,
            env=self._environment | {"RESET_CAUSE": str(cause), "SKIP_MAIN": "1" * raw},
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._console),
        )

    def _carry(self):
        while self._powered:
            writers = [self._outer] if self._outgoing and time.monotonic() > self._readable else []
            ready, writable, _ = select.select([self._outer, self._inner], writers, [], 0.02)
            if writable:
                self._outgoing = self._outgoing[os.write(self._outer, self._outgoing) :]
            if self._inner in ready:
                self._from_board(os.read(self._inner, 4096))
            elif (status := self._process.poll()) is not None:
                cause = _CAUSES.get(status, POWER)
                self._boot(cause, raw=self._raw and cause == SOFT)
            if self._outer in ready:
                self._to_board(os.read(self._outer, 4096))
            self._pass_on()

    def _to_board(self, data):
        # A pseudo-terminal has no reset line, so the first Ctrl-C after a write stands for it.
        if self.bootloader and not (self.bootloader.written and data.startswith(b"\r\x03")):
            self._outgoing += self.bootloader.answer(data)
        else:
            self.bootloader = None
            self._incoming += data

    def _pass_on(self):
        """What follows a Ctrl-C waits with it."""
        while self._incoming:
            if text := self._incoming.partition(CTRL_C)[0]:
                self._incoming = self._incoming[os.write(self._inner, text) :]
            elif try_to_interrupt(self._process, self._inner):
                self._incoming = self._incoming[1:]
            else:
                break

    def _from_board(self, data):
        self.printed += data.decode(errors="replace")
        if self._booting:  # a soft reset stays at the raw prompt, which the Unix port forgets
            if self.printed.endswith(">>> "):
                self._booting = False
                os.write(self._inner, b"\x01")
            return
        tail = self.printed[-len(data) - 30 :]
        if "raw REPL" in tail or ">>> " in tail:
            self._raw = tail.rfind("raw REPL") > tail.rfind(">>> ")
        if self._native_usb and "asleep for" in tail:
            self._outgoing = b""
        elif not self.bootloader:
            if self._native_usb and not (self._raw or self._outgoing):
                self._readable = time.monotonic() + _USB_LAG
            self._outgoing += data
