"""A board's flash and its console."""

import os
import tty

import pytest

from boards import SLEEP, Bench
from roamcast_host.keys import write_keys
from roamcast_radio.base import Spec
from roamcast_radio.serial import SerialRadio
from roamcast_runtime import framing
from roamcast_tools.field.boards.logs import read_log
from samples import KEYS, every_release


@every_release
def test_a_boards_log_gives_its_records(release):
    records = list(read_log((release / "boards/node/node/log/0").read_bytes()))
    first = [each for each in records if each["boot"] == records[0]["boot"]]
    assert [record["n"] for record in first] == list(range(len(first)))
    assert records[0].items() >= {"node": 7, "type": "boot", "profile": "board"}.items()
    published = next(record for record in records if record["type"] == "publish")
    assert (published["attrs"], published["keep"]) == ({"kind": "parcel", "samples": 4}, 86_400_000)


@every_release
def test_a_serial_link_understands_a_modem(release):
    asked, *told = (release / "boards/serial.txt").read_bytes().splitlines(keepends=True)
    assert framing.encode(framing.SEND, b"outward") == asked
    modem, port = os.openpty()
    tty.setraw(port)
    radio = SerialRadio(Spec("serial:").link(250), os.ttyname(port))
    os.write(modem, b"".join(reversed(told)))  # the frame, then the answer that `greet` waits for
    radio.greet()
    assert radio.receive() == (b"inward", None, -61)
    assert radio.status().items() >= {"state": "up", "channel": 1, "overruns": 0}.items()
    radio.close()
    os.close(modem)
    os.close(port)


@pytest.fixture
def bench(machine):
    with Bench(machine) as made:
        write_keys(made.key, KEYS)
        yield made


def upgraded(bench, flash, app, **how):
    """A board with today's image, and all else as an earlier release left it."""
    board = bench.board(app.read_text(), **how)
    board.unplug()
    for old in board.flash.glob("node/*/*"):
        old.unlink()
    board.put(
        {path.relative_to(flash): path.read_bytes() for path in flash.rglob("*") if path.is_file()}
    )
    board.printed = ""
    return board


@pytest.mark.slow
@every_release
def test_a_board_resumes_with_its_config_app_setting_and_kept_event(release, bench):
    board = upgraded(bench, release / "boards/node", release / "written/board_app.py").plug_in()
    board.wait_to_print("samples 16")  # the app's own default is 4
    event = bench.machine.subscriber(bench.linux(), "kind = 'parcel' AND samples = 4").event()
    assert (event["source"], event["attrs"]) == (7, {"kind": "parcel", "samples": 4})
    board.unplug()
    for pattern in ("node/log/*", "node/state/64*"):  # its log, and the ids that it has delivered
        [old] = (release / "boards/node").glob(pattern)
        now = board.flash / old.relative_to(release / "boards/node")
        assert now.read_bytes().startswith(old.read_bytes())


@pytest.mark.slow
@every_release
def test_a_leaf_runs_with_its_config_and_app(release, bench):
    soil = bench.machine.subscriber(bench.linux(), "kind = 'soil'")
    app = release / "written/leaf_app.py"
    upgraded(bench, release / "boards/leaf", app, mode="leaf", interval=1).plug_in(SLEEP)
    event = soil.event()
    assert (event["source"], event["attrs"]) == (9, {"kind": "soil", "samples": 4, "interval": 300})
