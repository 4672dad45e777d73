"""`roamcast update`, from a real daemon to the built image under MicroPython."""

import json

import pytest

import boards
from boards import SLEEP, WATCHDOG, Bench
from nodes import PATIENCE
from roamcast_host.client import Client
from roamcast_host.keys import read_keys
from roamcast_tools.cli import main
from roamcast_tools.field import image
from roamcast_tools.field.boards import bundle
from roamcast_tools.field.image.contents import PACKAGES
from roamcast_tools.field.image.sources import Sources

pytestmark = pytest.mark.slow

APP = """\
import asyncio, machine, time

async def main(node):
    print("this is app %s")
    %s
"""
LEAF = "def read():\n    print('this is app %s')\n    return {'kind': %s}\n" + "# a remark\n" * 700


@pytest.fixture
def line(machine):
    with Bench(machine, 4, line=True) as bench:
        yield bench


@pytest.fixture
def update(line, capsys, tmp_path):
    """Runs the command, with an app's text in place of its file. Gives each node's outcome."""
    base = line.linux("--id", 100)

    def update(action, *words, status=0):
        if action == "app":
            (tmp_path / "new.py").write_text(words[0])
            words = tmp_path / "new.py", *words[1:]
        options = ["--json", "--wait", PATIENCE, "--state", base.state]
        options += ["--probation", 2] if action in ("app", "image") else []
        ended = main(["update", action, *map(str, (*words, *options))])
        printed = capsys.readouterr()
        assert ended == status, printed.err
        return {row["node"]: (row["state"], row.get("reason")) for row in json.loads(printed.out)}

    update.base = base
    return update


def next_image(monkeypatch, leaf, **modules):
    """Today's image under another name, and with some modules replaced."""
    modules |= image.named(Sources(PACKAGES), "second")
    changed = image.compile_all(Sources(()), modules)
    files = boards.image(leaf) | {f"lib/{path}": data for path, data in changed.items()}
    monkeypatch.setattr(bundle, "code", lambda stacks, leaf: files)


def versions(base, node):
    with Client(base.state) as client:
        reports = client.subscribe("roamcast = 'telemetry'")
        while (report := reports.get(PATIENCE)).source != node or "key" not in report.attrs:
            pass
        return report.attrs


def test_boards_over_three_hops_take_what_is_good_and_roll_back_the_rest(line, update, monkeypatch):
    fleet = [line.board(APP % (1, "pass"), **line.enrol(node)) for node in (1, 2, 3)]
    far = fleet[-1]
    everybody = dict.fromkeys((1, 2, 3), ("installed", None))

    assert update("app", APP % (2, "pass"), "--to", "all") == everybody
    assert all("this is app 2" in board.printed for board in fleet)

    outcomes = update("app", APP % (3, "await asyncio.slep(1)"), status=1)
    [(first, why)] = [(n, why) for n, (state, why) in outcomes.items() if state == "rolled back"]
    assert 'app.py", line 5, in main' in why and why.endswith("AttributeError: slep")
    assert ["this is app 3" in each.printed for each in fleet] == [n == first for n in (1, 2, 3)]

    hanging = APP % (4, "machine.WDT(timeout=1000); time.sleep(1000)")  # a second, and not thirty
    outcome = ("rolled back", "it hung, and the watchdog reset the board")
    assert update("app", hanging, "--to", 3, status=1) == {3: outcome}
    assert WATCHDOG in far.resets and "this is app 2" in far.printed.rpartition("app 4")[2]

    next_image(monkeypatch, False)
    assert update("image", "--at-once") == everybody

    old = read_keys(line.key)
    assert update("key") == everybody
    new = read_keys(line.key)
    assert new.current != old.current and not (new.next or new.old)

    far.unplug()
    far.plug_in()
    report = versions(update.base, 3)
    assert (report["image"], report["key"]) == ("second", new.fingerprints()["current"])
    assert json.loads(far.files()["node/config.json"])["keys"] == [new.current.hex()]
    assert not (far.flash / "node/switch").exists()


def test_a_leaf_gets_an_app_and_a_key_from_a_board_and_rolls_back_a_typo(line, update):
    line.board(**line.enrol(1))
    settings = {"mode": "leaf", "interval": 1} | line.enrol(9, "leaf")
    leaf = line.board(LEAF % (1, "'soil'"), cause=SLEEP, **settings)

    assert update("app", LEAF % (2, "'air'")) == {9: ("installed", None)}
    state, why = update("app", LEAF % (3, "air"), status=1)[9]
    assert state == "rolled back" and why.endswith("NameError: name 'air' isn't defined")
    assert update("key") == {1: ("installed", None), 9: ("installed", None)}
    assert leaf.files()["app.py"].decode() == LEAF % (2, "'air'")
    with Client(update.base.state) as client:
        assert client.subscribe("kind = 'air'").get(PATIENCE).source == 9


def test_an_image_that_does_not_import_is_rolled_back_and_a_board_without_a_secret_refuses(
    line, update, monkeypatch
):
    line.board(**line.enrol(1))
    line.board(id=2)
    next_image(monkeypatch, False, **{"roamcast_firmware.start": "import missing"})
    outcomes = update("image", "--to", 1, 2, "--at-once", status=1)
    assert outcomes[1][0] == "rolled back" and "no module named 'missing'" in outcomes[1][1]
    assert outcomes[2][0] == "refused" and "flash or provision it again" in outcomes[2][1]
