"""The log and the store, on a real littlefs under MicroPython."""

import ast
import json
import os
import subprocess

import cbor2
import pytest

from boards import STAND_INS
from needs import ROOT, tool
from nodes import free_ports
from roamcast.errors import Refused
from roamcast_tools.field.boards import read_log
from roamcast_tools.field.boards.logs import merge

PRELUDE = """
from roamcast_firmware.log import Log
from roamcast_firmware.store import Store
import power_on, os
for folder in ("node", "node/log", "node/state"):
    os.mkdir(folder)
def record(n, boot="00000000000000aa"):
    fields = {"type": "publish", "event": "7-%s-%d" % (boot, n), "attrs": {"raw": b"\\0", "x": 0.5}}
    fields = fields if n % 3 else {"type": "new", "what": None}
    return dict(fields, v=1, node=7, boot=boot, n=n, t=n)
def feed():
    pass
def files():
    names = sorted([name for name in os.listdir("node/log") if name.isdigit()], key=int)
    return [open("node/log/" + name, "rb").read() for name in names]
def fill():
    for number in range(1000):
        try:
            with open("junk%d" % number, "wb") as file:
                file.write(bytes(3000))
        except OSError:
            return
"""


@pytest.fixture
def on_flash(tmp_path):
    """Runs some code on a flash of 256 KB, and returns the values that it prints."""

    def run(code):
        (tmp_path / "flash").write_bytes(b"\xff" * 256 * 1024)
        path = os.pathsep.join(map(str, [STAND_INS, ".frozen", ROOT / "node", ROOT / "firmware"]))
        environment = {"MICROPYPATH": path, "FLASH": str(tmp_path / "flash")}
        environment["AIR"] = str(free_ports(1)[0])
        command = [tool("micropython"), "-c", PRELUDE + code]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return [ast.literal_eval(line) for line in done.stdout.splitlines()]

    return run


def read(files):
    return [record for data in files for record in read_log(data)]


def test_the_log_keeps_the_newest_records_within_its_bound(on_flash):
    [files] = on_flash("""
log = Log(32, print)
for n in range(3000):
    log.write([record(n)])
log.flush()
print(files())
""")
    assert 7 * 4096 <= sum(map(len, files)) <= 32 * 1024 + 8 * 600
    records = read(files)
    assert [record["n"] for record in records] == list(range(3000 - len(records), 3000))
    shared = {"v": 1, "node": 7, "boot": "00000000000000aa"}
    assert records[-3] == shared | {"n": 2997, "t": 2997, "type": "new", "what": None}
    assert records[-1]["attrs"] == {"raw": b"\0", "x": 0.5}


def test_each_later_file_restates_what_still_holds(on_flash, tmp_path):
    early, late = on_flash("""
log = Log(8, print)
standing = [{"type": kind} for kind in ("boot", "link", "stack", "stack")]
standing += [{"type": "subscribe", "sub": sub, "filter": "x" * 600} for sub in (1, 2, 3)]
standing += [{"type": "unsubscribe", "sub": 2}, {"type": "deliver", "sub": 1}]
for n in range(600):
    log.write([dict(record(n), **standing[n]) if n < 9 else record(n)])
    if n in (20, 599):
        log.flush()
        print(files())
""")
    for data in late:
        records = read([data])
        assert sorted(each["n"] for each in records if each.get("restated")) == [0, 1, 3, 4, 6]
    assert len(read(late)) > 200  # the copies take no room from the others

    path = tmp_path / "boot.jsonl"
    for files in (early, late):
        merge(path, read(files))
    merged = [json.loads(line) for line in path.read_text().splitlines()]
    assert [(each["n"], each.get("restated")) for each in merged[:9]] == [
        (n, None) for n in range(9)
    ]


def test_many_boots_share_a_file_and_so_push_out_no_history(on_flash):
    [files] = on_flash("""
for boot in range(20):
    log = Log(64, print)
    log.write([record(boot % 2, "%016x" % boot)])
    log.flush()
print(files())
""")
    assert [int(record["boot"], 16) for record in read(files)] == list(range(20))


def test_a_trials_records_go_last_also_after_a_restart(on_flash):
    [files] = on_flash("""
parts = {200: "lead", 400: "over"}
for n in range(2000):
    if not n % 1000:
        log = Log(32, print)
    log.write([dict(record(n), type="phase", part=parts[n]) if n in parts else record(n)])
log.flush()
print(files())
""")
    kept = {record["n"] for record in read(files)}
    assert kept >= {*range(200, 401), *range(1900, 2000)} and kept.isdisjoint({0, 900, 1200})
    assert len(files) <= 8


@pytest.mark.slow
def test_on_a_full_flash_the_log_counts_its_loss_and_goes_on_in_its_own_room(on_flash):
    drops, files = on_flash("""
drops = []
log = Log(64, drops.append)
for n in range(3000):
    log.write([record(n)])
    if n == 600:
        fill()
log.flush()
print(drops)
print(files())
""")
    assert set(drops) == {"log_failed"}
    assert read(files)[-1]["n"] > 2900


def test_saves_that_a_full_flash_refuses_are_stored_once_there_is_room(on_flash):
    assert on_flash("""
store = Store(feed)
print(store.save({b"a": b"old", b"b": b"gone", b"never": None}))
fill()
print(store.save({b"a": bytes(1000), b"b": None, b"c": bytes(1000)}))
print(list(Store(feed).load()))
for number in range(3):
    os.remove("junk%d" % number)
print(store.save({}))
print(sorted(Store(feed).load()))
""") == [True, False, [(b"a", b"old")], True, [(b"a", bytes(1000)), (b"c", bytes(1000))]]


HEADER = {"format": 1, "v": 1, "node": 7, "boot": "00000000000000aa"}
GOOD = b"".join(map(cbor2.dumps, [HEADER, ["n", "t", "type"], [0, 0, 5, "a"], [0, 1, 6, "b"]]))


def test_a_log_cut_at_any_byte_gives_the_records_before_the_cut():
    counts = [len(list(read_log(GOOD[:size]))) for size in range(len(GOOD) + 1)]
    assert counts == [0] * (len(GOOD) - 6) + [1] * 6 + [2]


@pytest.mark.parametrize(
    "damage", [[9, 1], [0, 1], [], "text", 7, [0, 2, 3, {1.5}], HEADER | {"boot": "../../x"}]
)
def test_damage_ends_a_file_with_a_warning(damage, caplog):
    assert len(list(read_log(GOOD + cbor2.dumps(damage) + GOOD))) == 2
    assert "damaged bytes" in caplog.text


def test_a_newer_log_is_refused():
    with pytest.raises(Refused, match="newer format"):
        list(read_log(cbor2.dumps(HEADER | {"format": 2})))
