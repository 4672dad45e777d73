"""For MicroPython: cuts the power at every write of an update to a real littlefs.

The boot stage, the installer and the recipient are the real ones. The image is a stand-in of a few
files, each of which says which version it is of. Arguments: a folder with the owner's packages, the
name of one, and whether the new code is `good` or `bad`. Prints the outcomes as JSON.
"""

import json
import sys

import vfs

BLOCK, BLOCKS = 4096, 48


class Reset(KeyboardInterrupt):
    """No handler may take it, as a reset doesn't return."""


class machine:
    PWRON_RESET, HARD_RESET, WDT_RESET = 1, 2, 3
    cause = PWRON_RESET

    class WDT:
        def __init__(self, timeout):
            self.feed = lambda: None

    def reset_cause():
        return machine.cause

    def reset():
        raise Reset


class Chip:
    """Notes every write and erasure, in order."""

    def __init__(self, content):
        self.content = content
        self.writes = []

    def readblocks(self, block, buffer, offset=0):
        at = block * BLOCK + offset
        buffer[:] = memoryview(self.content)[at : at + len(buffer)]

    def writeblocks(self, block, buffer, offset=0):
        at = block * BLOCK + offset
        self.content[at : at + len(buffer)] = buffer
        self.writes.append((at, bytes(buffer)))

    def ioctl(self, request, argument):
        if request == 6:
            self.writeblocks(argument, b"\xff" * BLOCK)
        return {4: BLOCKS, 5: BLOCK}.get(request, 0)


sys.modules["machine"] = machine
from roamcast_firmware import installer, stage  # noqa: E402
from roamcast_runtime.updates import recipient, reports, warrants  # noqa: E402

folder, name, quality = sys.argv[1:]
with open(folder + "/" + name) as file:
    given = json.load(file)
order = warrants.Order(bytes.fromhex(given["order"]))
code = bytes.fromhex(given["code"])


def mount(content):
    chip = Chip(content)
    vfs.umount("/")
    vfs.mount(vfs.VfsLfs2(chip, progsize=256), "/")
    return chip


def boot():
    """As `main.py` does. Gives the trial, the config, and the versions of all that it loaded."""
    for module in list(sys.modules):
        if module == "app" or module.startswith("roamcast"):
            del sys.modules[module]
    sys.path[:] = ["", "/lib"]
    if stage.exists(stage.SWITCH):
        stage.run()
    else:
        __import__("roamcast_firmware.start").start.main(None)
    with open("node/config.json") as file:
        config = json.load(file)
    start = sys.modules["roamcast_firmware.start"]
    start.loaded.append(config["keys"])
    return start.given[0], config, start.loaded


def live():
    """One start, with the order on the air. Gives the state that it ends in, or raises Reset."""
    trial, config, _ = boot()
    host = installer.Installer(config, lambda: None, trial, lambda _: None)
    node = recipient.Recipient(host)
    if trial and trial.running:
        if quality == "bad":
            trial.fail(ValueError("a typo"))
        host.advance(reports.DONE)
    store = host.store(order.digest)
    while not node.known(order) and store.size() < len(code):
        store.append(code[store.size() :][:1278])
    for token in given["tokens"]:
        warrant = bytes.fromhex(given["warrant"])
        state = node.follow(order, warrant, bytes.fromhex(token), b"", store)[0]
    store.close()
    if host.switched:
        machine.reset()
    host.tidy([])
    return state


def finish():
    """Runs to the update's end, and through one more start."""
    machine.cause = machine.PWRON_RESET
    for _ in range(4):
        try:
            return live(), boot()[2]
        except Reset:
            machine.cause = machine.HARD_RESET


def cut(content):
    """What the board comes up with, and what it has once the update has gone on to its end."""
    mount(bytearray(content))
    machine.cause = machine.PWRON_RESET
    return boot()[2], finish()


blank = Chip(bytearray(b"\xff" * BLOCK * BLOCKS))
vfs.VfsLfs2.mkfs(blank, progsize=256)
mount(blank.content)
for path, text in given["flashed"].items():
    installer._write(path, text.encode())
flash = bytearray(blank.content)
chip = mount(blank.content)
finish()
outcomes = []
for at, data in chip.writes:
    for length in (len(data) // 2, len(data)):  # within the write, and just after it
        flash[at : at + length] = data[:length]
        outcomes.append(cut(flash))
print(json.dumps(outcomes))
