"""The boot stage: power cuts on a real littlefs, and each reason for rolling back."""

import importlib
import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from benchmarks.updates import credentials

from interpreter import micropython
from needs import ROOT
from roamcast_runtime.updates.reports import DONE, ROLLED_BACK
from roamcast_runtime.updates.warrants import APP, IMAGE, KEY
from roamcast_tools.field.updates import package

OLD_KEY, NEW_KEY = bytes(16), bytes(range(16))
START = """
import app, roamcast, roamcast_image
loaded = [app.version, roamcast.version, roamcast_image.version, %r]
given = []
main = given.append
"""


def module(version):
    """Its version comes last, and after more than fits a directory's own block."""
    return "# a remark\n" * 150 + f"version = {version!r}\n"


def image(version):
    files = {f"lib/{name}.py": module(version) for name in ("roamcast/__init__", "roamcast_image")}
    return files | {"lib/roamcast_firmware/start.py": START % version}


def board(app="old", code="old", keys=(OLD_KEY,)):
    return [app, code, code, code, [key.hex() for key in keys]]


UPDATES = {
    "app": (APP, module("new").encode(), [board("new")]),
    "image": (
        IMAGE,
        package.archive({path: text.encode() for path, text in image("new").items()}),
        [board(code="new")],
    ),
    "key": (
        KEY,
        NEW_KEY,
        [board(keys=keys) for keys in ((OLD_KEY, NEW_KEY), (NEW_KEY, OLD_KEY), (NEW_KEY,))],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", ["app good", "app bad", "image good", "image bad", "key good"])
def test_after_a_power_cut_at_any_write_a_board_has_the_old_or_the_new(tmp_path, case):
    name, quality = case.split()
    kind, content, later = UPDATES[name]
    made = package.make(kind, 1, content, {7: credentials(7)})
    config = {"id": 7, "secret": credentials(7).secret.hex(), "keys": [OLD_KEY.hex()]}
    flashed = {"app.py": module("old"), "node/config.json": json.dumps(config)}
    given = {
        "order": made.order.packed.hex(),
        "warrant": made.warrants[4:].hex(),
        "tokens": [token.hex() for token in made.tokens],
        "code": made.code.hex(),
        "flashed": image("old") | flashed | {"roamcast_stage.mpy": "its presence counts"},
    }
    (tmp_path / name).write_text(json.dumps(given))
    script = f"import sys; sys.path.append({str(ROOT / 'firmware')!r}); "
    script += f"execfile({str(Path(__file__).with_name('power_cuts.py'))!r})"
    outcomes = json.loads(micropython("-c", script, tmp_path, name, quality).splitlines()[-1])

    came_up = [first for first, _ in outcomes]
    assert len(came_up) > 20 and {*map(str, came_up)} == {*map(str, [board(), *later])}
    end = [DONE, later[-1]] if quality == "good" else [ROLLED_BACK, board()]
    assert all(last == end for _, last in outcomes)


class Reset(KeyboardInterrupt):
    pass


@pytest.fixture
def on_trial(tmp_path, monkeypatch):
    """The stage under CPython, with an update that is ready, a clock to set and an idle image."""

    def reset():
        raise Reset

    def start(cause=1):
        machine.reset_cause = lambda: cause
        stage.run()
        return trials[-1]

    trials = []
    machine = SimpleNamespace(HARD_RESET=2, WDT_RESET=3, reset=reset, ms=0, start=start)
    machine.WDT = lambda timeout: SimpleNamespace(feed=lambda: None)
    machine.why = tmp_path / "node/switch/failed/why"
    monkeypatch.setitem(sys.modules, "machine", machine)
    ticks = {"ticks_ms": lambda: machine.ms, "ticks_add": int.__add__, "ticks_diff": int.__sub__}
    for name, function in ticks.items():
        monkeypatch.setattr(time, name, function, raising=False)
    stage = importlib.import_module("roamcast_firmware.stage")
    image = SimpleNamespace(main=trials.append)
    monkeypatch.setitem(sys.modules, "roamcast_firmware.start", image)
    monkeypatch.setattr(sys.modules["roamcast_firmware"], "start", image, raising=False)
    monkeypatch.setattr(sys, "print_exception", print, raising=False)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.chdir(tmp_path)
    os.makedirs("node/switch/ready")
    Path("node/config.json").touch()
    Path("node/switch/ready/limit").write_text("225")
    yield machine
    del sys.modules["roamcast_firmware.stage"]


def test_code_that_is_not_kept_in_time_is_rolled_back(on_trial):
    trial = on_trial.start()
    on_trial.ms = 225_000
    trial.feed()
    on_trial.ms += 1
    with pytest.raises(Reset):
        trial.feed()
    assert on_trial.why.read_text() == "it didn't rejoin the mesh"
    assert not on_trial.start(on_trial.HARD_RESET).running


def test_code_that_was_kept_is_never_rolled_back(on_trial):
    trial = on_trial.start()
    trial.keep()
    on_trial.ms = 10**6
    trial.feed()
    trial.fail("too late")
    on_trial.start(on_trial.WDT_RESET)
    assert not os.path.exists("node/switch")


def test_a_trial_outlasts_a_few_power_cuts_but_no_reset_of_its_own(on_trial):
    assert [on_trial.start().running for _ in range(3)] == [True] * 3
    assert not on_trial.start(on_trial.HARD_RESET).running and "reset" in on_trial.why.read_text()


def test_code_that_browns_the_board_out_at_every_start_is_rolled_back(on_trial):
    assert [on_trial.start().running for _ in range(9)] == [True] * 8 + [False]


def test_the_old_code_runs_if_the_flash_takes_no_write(on_trial, monkeypatch):
    def full(*_):
        raise OSError(28)

    monkeypatch.setattr(os, "rename", full)
    assert not on_trial.start().running
