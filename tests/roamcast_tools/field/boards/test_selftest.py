"""`roamcast selftest`, through the real mpremote, on stand-in boards."""

import json

import pytest

from boards import HARD
from nodes import refusal, roamcast
from roamcast_tools.cli import main
from roamcast_tools.field.boards import bundle

APP = """
    import os
    async def main(node):
        if not os.listdir("node/state"):
            await node.publish({"kind": "soil"}, keep=600)
        print("the app runs")
"""


def selftest(*boards, status):
    done = roamcast("selftest", *(board.port for board in boards), "--json")
    assert done.returncode == status, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["passed"] == (status == 0)
    return report["boards"]


def blank(bench, boot, **hardware):
    board = bench.blank(**hardware)
    board.put({"boot.py": boot.encode()})
    return board.plug_in()


@pytest.mark.slow
def test_a_node_is_measured_and_goes_on_with_its_files_as_they_were(bench):
    board = bench.board(APP, log="off")
    board.wait_to_print("the app runs")
    before = board.files()
    assert any(name.startswith("node/state/") for name in before)
    done = roamcast("selftest", board.port)
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout)
    for text in ("KB beside a bare node", "ms to receive", "10 of 10 in memory, median"):
        assert text in done.stdout
    assert done.stdout.endswith("Passed. Reception is untested: that takes two boards.\n")
    board.wait_to_print("the app runs", 2)
    assert board.files() == before and not (board.flash / "node.new").exists()


@pytest.mark.slow
def test_a_modem_and_a_new_board_call_each_other_over_the_air(bench):
    boards = [bench.board(mode="modem"), bench.blank(flash_kb=1024).plug_in()]
    first, second = selftest(*boards, status=0)
    assert first["on_air"]["answered"] > 5 and first["on_air"]["median_ms"] > 0
    for found in (first, second):
        assert 0 < found["heap_free"] < 300 * 1024 and found["wifi_free"] == 30_000
        assert found["send_ms"] > 0 and found["receive_ms"] > 0 and found["signal"] == -61
    boards[0].wait_to_print("modem is up", 2)


@pytest.mark.slow
def test_boards_that_do_not_hear_each_other_fail(bench):
    starved = blank(bench, "import esp32; esp32.free = 1000")
    first, second = selftest(bench.blank().plug_in(), starved, status=1)
    assert "the other board answered 0 of 10 calls" in first["problems"][0]
    assert "Wi-Fi has under 4 KB of heap left" in second["problems"][0]


@pytest.mark.slow
def test_a_board_too_small_for_the_core_fails_with_its_traceback_and_is_cleaned(bench):
    board = bench.blank(heap="80k").plug_in()
    [found] = selftest(board, status=1)
    [problem] = found["problems"]
    assert problem.startswith("it failed while running a node:\nTraceback")
    assert "MemoryError" in problem
    assert list(board.flash.iterdir()) == []


@pytest.mark.slow
def test_a_board_that_browns_out_as_its_radio_starts_fails_and_is_cleaned(
    bench, monkeypatch, capsys
):
    monkeypatch.setattr("roamcast_tools.field.boards.console._COMMAND_SECONDS", 5)
    boot = "import machine, network; network.WLAN.config = lambda *_, **__: machine.reset()"
    board = blank(bench, boot)
    assert main(["selftest", str(board.port)]) == 1
    assert "it was lost while starting the radio" in capsys.readouterr().out
    assert HARD in board.resets and list(board.files()) == ["boot.py"]


@pytest.mark.slow
def test_a_full_flash_or_a_missing_second_board_is_refused_before_anything_is_copied(bench):
    full, good = bench.blank(flash_kb=64).plug_in(), bench.blank().plug_in()
    for other, cause in ((full.port, "KB free and needs"), (good.flash / "absent", "")):
        [message] = refusal(roamcast("selftest", good.port, other)).splitlines()
        assert f"{other}: " in message and cause in message
    assert good.files() == {}


@pytest.mark.slow
def test_no_image_for_a_node_has_the_selftest():
    assert not any(b"in_memory" in code for code in bundle.code(()).values())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "give PORT"),
        ("a b c", "give one or two ports, not 3"),
        ("a ./a", "a and ./a are the same port"),
        ("a --channel 12", "--channel must be a whole number from 1 to 11"),
    ],
)
def test_bad_input_gets_one_message(words, message, capsys):
    assert main(["selftest", *words.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
