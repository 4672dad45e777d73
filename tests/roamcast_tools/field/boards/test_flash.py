"""`roamcast flash` and `roamcast logs`, through the real mpremote and esptool."""

import json
import os
from unittest.mock import ANY

import pytest

from bootloader import Bootloader
from needs import ROOT
from nodes import refusal, roamcast, wait_for
from roamcast.errors import Refused
from roamcast_tools.field.boards import bundle, console
from roamcast_tools.field.boards.install import Bundle, install
from roamcast_tools.field.owner import obtain

pytestmark = pytest.mark.slow

SENSOR = ROOT / "tools/roamcast_tools/cli/starter/files/sensor.py"
SETTINGS = {"mode": "node", "channel": 1, "keys": [], "stack": "adaptive", "options": {}}
SETTINGS |= {"log": "brief", "log_kb": 256}
OWN = {"main.py": b"print('my own', 'program')\n"}


@pytest.fixture(scope="module")
def plain():
    return Bundle(bundle.code(()), SETTINGS)


def succeeded(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def download(path, chip, table_at):
    header = b"\xe9\0\x02\x20" + bytes(8) + chip.to_bytes(2, "little")
    path.write_bytes(header.ljust(table_at, b"\0") + b"\xaa\x50" + bytes(range(256)) * 40)
    return path


def test_from_a_box_of_boards_to_a_first_event_and_its_log(bench):
    boards = [bench.blank(flash_kb=1024).plug_in() for _ in range(2)]
    ports = [board.port for board in boards]
    done = roamcast("flash", *ports, "--key", bench.key, "--app", SENSOR, "--json")
    ids = [board["id"] for board in json.loads(succeeded(done))]
    assert len(set(ids)) == 2

    linux = bench.linux()
    readings = bench.machine.subscriber(linux, "kind = 'soil'")
    events = [readings.event(), readings.event()]
    assert sorted(event["source"] for event in events) == sorted(ids)
    assert events[0]["attrs"] == {"kind": "soil", "value": 1850, "unit": "mV"}
    linux.publish(keep=60, kind="lamp", on=True)
    for board in boards:
        board.wait_to_print("pin 2 is 1")

    out = bench.machine.folder / "field"
    fetched = roamcast("logs", *ports, "--out", out)
    succeeded(fetched)
    assert all(f"{port}: reading log file 1 of " in fetched.stderr for port in ports)
    for event in events:
        [path] = (out / "nodes" / str(event["source"]) / "log").iterdir()
        records = [json.loads(line) for line in path.read_text().splitlines()]
        assert [record["n"] for record in records] == list(range(len(records)))
        published = next(record for record in records if record["type"] == "publish")
        assert (published["event"], published["attrs"]) == (event["id"], event["attrs"])
        assert "deliver" in [record["type"] for record in records]
    for board, node_id in zip(boards, ids, strict=True):
        board.wait_to_print(f"node {node_id} is up", times=2)


def test_a_character_lost_on_the_cable_is_reported(bench, monkeypatch):
    board = bench.blank().plug_in()
    with console.connect(str(board.port)) as stopped:
        stopped.write("note", b"a few words")
        run = stopped.run
        monkeypatch.setattr(stopped, "run", lambda code: run(code)[1:])
        with pytest.raises(OSError, match="damaged on the way"):
            stopped.read("note")


def test_flashing_again_keeps_the_id_and_the_app_and_replaces_the_code(bench, plain):
    board = bench.blank()
    board.put(OWN | {"app.py": b"async def main(node): pass"})
    board.plug_in()
    done = roamcast("flash", board.device, "--open", "--id=40", "--stack=mpr", "--stacks=gossip")
    assert succeeded(done) == (
        f"{board.device}: node 40 is up on channel 1, running app.py; "
        "its own main.py is now main.py.old\n"
    )
    assert {"lib/roamcast/routing/mpr.mpy", "lib/roamcast/routing/gossip.mpy"} < set(board.files())

    assert install(board.device, plain, None) == (40, "246f28000001", True, None)
    files = board.files()
    assert {name for name in files if name.startswith("lib/")} == set(plain.files)
    assert files["main.py.old"] == OWN["main.py"]


def test_a_board_of_the_first_release_keeps_its_state_and_gains_a_secret(bench, plain):
    released = ROOT / "tests/formats/samples/0.1.0/boards/node"
    old = {str(p.relative_to(released)): p.read_bytes() for p in released.rglob("*") if p.is_file()}
    kept = {name: data for name, data in old.items() if name.startswith("node/state/6b")}
    board = bench.blank()
    board.put(plain.files | old)
    board.plug_in().wait_to_print("is up")
    owner = obtain(None, bench.key)
    assert install(board.device, plain._replace(owner=owner), None) == (7, ANY, False, None)
    files = board.files()
    assert kept and kept.items() <= files.items()
    assert json.loads(files["node/config.json"])["secret"] == owner.credentials(7).secret.hex()
    assert not any(owner.master.hex().encode() in data for data in files.values())


@pytest.mark.parametrize(("marker", "app"), [("kept", b"# new"), ("starts", b"# old")])
def test_flashing_again_keeps_an_update_of_the_app_unless_it_is_on_trial(bench, plain, marker, app):
    board = bench.blank()
    board.put({"app.py": b"# old\nasync def main(node): pass"})
    board.put({"node/switch/trial/app.py": b"# new\nasync def main(node): pass"})
    board.put({f"node/switch/trial/{marker}": b""})
    install(board.plug_in().device, plain, 3)
    assert board.files()["app.py"].startswith(app) and not (board.flash / "node/switch").exists()


def test_a_modem_with_a_copy_of_another_boards_flash_becomes_a_node_with_its_own_id(bench, plain):
    board = bench.board(mode="modem", id=40, chip="246f28ffffff")
    board.wait_to_print("modem is up")
    assert install(board.device, plain, None).id & 0xFFFFFF == 1


def test_an_app_that_fails_at_once_is_reported_with_its_line(bench, plain):
    board = bench.blank().plug_in()
    app = {"app.py": b"async def main(node):\n    await node.subscribe('kind = ')\n"}
    with pytest.raises(OSError, match=r"failed as it started: Refused.*app.py\", line 2"):
        install(board.device, Bundle(plain.files | app, SETTINGS), None)


OLD_MICROPYTHON = b"""
import sys
class Old:
    class implementation:
        version, _mpy = (1, 18, 0), 5
sys.modules["sys"] = Old
"""


@pytest.mark.parametrize(
    ("boot", "message"),
    [
        (OLD_MICROPYTHON, "1.18.0 on the board can't load .mpy files of version 6"),
        (b"import sys; del sys.modules['aioespnow']", "has no ESP-NOW"),
    ],
    ids=["mpy version", "no espnow"],
)
def test_an_unsuitable_micropython_is_refused_and_left_running(bench, plain, boot, message):
    board = bench.blank()
    board.put(OWN | {"boot.py": boot})
    before = board.files()
    board.plug_in().wait_to_print("my own program")
    with pytest.raises(Refused, match=message):
        install(board.device, plain, None)
    board.wait_to_print("my own program", times=2)
    assert board.files() == before


def test_the_installation_of_a_newer_release_is_left_alone(bench, plain):
    board = bench.blank()
    board.put({"node/config.json": b'{"v": 2}'})
    with pytest.raises(Refused, match="a newer Roamcast"):
        install(board.plug_in().device, plain, 3)
    assert board.files() == {"node/config.json": b'{"v": 2}'}


def test_a_full_flash_is_refused_and_left_as_it_was(bench, plain):
    image_kb = sum(4 * (len(data) // 4096 + 1) for data in plain.files.values())
    board = bench.blank(flash_kb=image_kb + 400).plug_in()
    with console.connect(board.device) as stopped:
        stopped.run("with open('photos', 'wb') as file: file.write(bytes(100_000))")
    with pytest.raises(Refused, match=r"has \d+ KB free and needs \d+: .*--log-kb"):
        install(board.device, plain, None)
    with console.connect(board.device) as stopped:
        assert stopped.sizes("/") == {"photos": 100_000}
    assert install(board.device, Bundle(plain.files, SETTINGS | {"log_kb": 64}), 3).id == 3


def test_a_cable_pulled_while_copying_leaves_the_old_installation(bench, plain, monkeypatch):
    board = bench.board()
    board.wait_to_print("node 7 is up")
    write = console.Console.write

    def pull(self, path, data):
        write(self, path, data)
        board.unplug()

    with monkeypatch.context() as patched, pytest.raises(OSError):
        patched.setattr(console.Console, "write", pull)
        install(board.device, plain, 8)
    board.plug_in().wait_to_print("node 7 is up", times=2)
    assert install(board.device, plain, 8).id == 8
    assert not (board.flash / "node.new").exists()


def test_a_board_without_micropython_is_told_how_to_get_it(bench, plain, monkeypatch):
    monkeypatch.setattr(console, "_ANSWER_SECONDS", 0.1)
    monkeypatch.setattr(console, "_STOP_SECONDS", 0.1)
    board = bench.blank()
    board.bootloader = Bootloader()
    with pytest.raises(Refused, match=r"MicroPython doesn't answer.*--micropython"):
        install(board.plug_in().device, plain, None)


def test_esptool_writes_micropython_but_not_that_of_another_chip(bench, tmp_path):
    board = bench.blank()
    board.bootloader = chip = Bootloader()
    board.plug_in()
    other = download(tmp_path / "S3.bin", 9, 0x8000)
    done = roamcast("flash", board.device, "--modem", "--micropython", other)
    assert "This chip is ESP32, not ESP32-S3" in refusal(done)
    assert chip.flash == Bootloader().flash

    right = download(tmp_path / "ESP32.bin", 0, 0x7000)
    done = roamcast("flash", board.device, "--modem", "--channel=6", "--micropython", right)
    assert succeeded(done) == f"{board.device}: a modem is up on channel 6\n"
    assert chip.flash.rstrip(b"\xff") == b"\xff" * 0x1000 + right.read_bytes().rstrip(b"\xff")


def test_one_wrong_port_does_not_hold_up_the_others(bench, tmp_path):
    board = bench.blank().plug_in()
    (tmp_path / "notes.txt").write_text("mine")
    done = roamcast("flash", tmp_path / "ttyUSB9", tmp_path / "notes.txt", board.device, "--modem")
    assert "ttyUSB9: there is no such port" in refusal(done)
    assert "notes.txt: this is not a serial port" in done.stderr
    assert done.stdout == f"{board.device}: a modem is up on channel 1\n"
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_the_watchdog_is_put_off_while_a_node_is_stopped(bench):
    board = bench.board()
    board.wait_to_print("is up")
    port = os.open(board.device, os.O_WRONLY | os.O_NOCTTY)
    os.write(port, b"\x03")
    board.wait_to_print(">>> ")
    os.write(port, b"print('bites in', machine.WDT.seconds)\r")
    os.close(port)
    wait_for(lambda: "bites in 900" in board.printed)
