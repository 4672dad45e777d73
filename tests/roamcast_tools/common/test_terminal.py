import io
import json
import sys

import pytest

from roamcast_tools.common import terminal
from roamcast_tools.common.terminal import Progress, headed, say, table

ERASE = "\r\033[K"


def written_in_a_slow_job(monkeypatch, on_terminal, kind="xterm"):
    """Its 200 steps take an eighth of a second each."""
    stream, now = io.StringIO(), [0.0]
    stream.isatty = lambda: on_terminal
    with monkeypatch.context() as patch:
        patch.setenv("TERM", kind)
        patch.setattr(sys, "stderr", stream)
        patch.setattr(terminal.time, "monotonic", lambda: now[0])
        with Progress() as progress:
            for step in range(200):
                now[0] = step / 8
                progress.show(str(step).ljust(100 * on_terminal, "."), at_once=step == 0)
        say("done\033[2J")
    return stream.getvalue()


def test_progress_in_a_file_is_a_line_every_ten_seconds(monkeypatch):
    assert written_in_a_slow_job(monkeypatch, False) == "0\n80\n160\ndone\\x1b[2J\n"


def test_progress_on_a_terminal_is_one_line_that_fits_and_goes(monkeypatch):
    *drawn, last = written_in_a_slow_job(monkeypatch, True).split(ERASE)
    assert drawn == [str(step).ljust(79, ".") for step in range(0, 200, 2)]
    assert last == "done\\x1b[2J\n"


def test_a_dumb_terminal_gets_no_escapes(monkeypatch):
    assert "\033" not in written_in_a_slow_job(monkeypatch, True, "dumb")


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        ([], []),
        (headed([{"id": 10}, {"id": 2, "name": "a\n"}]), ["id  name", "10  -", '2   "a\\n"']),
    ],
)
def test_a_table_shows_any_value_and_no_control_character(rows, lines):
    assert table(rows) == lines


@pytest.mark.parametrize("name", ["pré\xa0nord", "👩\u200d🌾"])
def test_a_name_that_a_roster_allows_is_shown_as_it_is(name):
    assert terminal.printable(name) == name
    assert table([[name]]) == [name]


@pytest.mark.parametrize("control", ["\x1b", "\x9b", "\u2028", "\u202e", "\udcff"])
def test_what_a_terminal_would_obey_or_cannot_encode_is_escaped(control):
    assert terminal.printable(control).isascii()
    assert terminal.printable(control).isprintable()
    assert table([[control]]) == [json.dumps(control)]
