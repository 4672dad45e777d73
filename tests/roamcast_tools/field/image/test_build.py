import json
import subprocess

import pytest

from needs import ROOT, tool
from roamcast_tools.cli import main

pytestmark = pytest.mark.slow

ROUTER = """
from roamcast.routing.flood import Flood

class Loud(Flood):
    def on_event(self, event, sender, first):
        print("relaying", event.attrs["n"], self.node.id)
        super().on_event(event, sender, first)
"""
HOST = """
import random
from roamcast.link import Link
from roamcast.node import Node
node = Node(5, [Link("air", mtu=250)], random, 0, stack="flood", options=%r, profile="board")
node.publish({"n": 1}, 0)
print(node.status()["counters"])
"""


def build(out, *options):
    return main(["firmware", "build", "--out", str(out), *options])


def run(out, program):
    path = {"MICROPYPATH": f"{ROOT / 'tests/support/esp32'}:.frozen:{out}", "AIR": "0"}
    command = [tool("micropython"), "-c", program]
    done = subprocess.run(command, cwd=out, env=path, capture_output=True, text=True)
    return done.stdout + done.stderr


def compiled(out):
    return sorted(str(path.relative_to(out)) for path in out.rglob("*.mpy"))


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    out = tmp_path_factory.mktemp("image")
    assert build(out) == 0
    return out


def test_the_package_and_the_manifest_list_every_file(default):
    urls = json.loads((default / "package.json").read_text())["urls"]
    assert sorted(urls) == [[path, path] for path in compiled(default)]
    frozen = []
    calls = {"include": lambda _: None, "freeze_mpy": lambda _, path: frozen.append(path)}
    exec((default / "manifest.py").read_text(), calls)
    assert sorted(frozen) == compiled(default)


def test_every_file_can_be_imported_first(default):
    for path in compiled(default):
        module = path.removesuffix(".mpy").removesuffix("/__init__").replace("/", ".")
        assert run(default, f"import {module}") == ""


def test_a_stack_that_is_not_built_in_is_refused_on_the_board(default):
    assert "Refused: can't load the routing protocol 'mpr'" in run(
        default, HOST % {"router": "mpr"}
    )


def test_each_file_holds_the_path_that_names_it_when_frozen(default):
    for path in compiled(default):
        source = path.removesuffix(".mpy").encode() + b".py"
        assert bytes([len(source) << 1]) + source + b"\0" in (default / path).read_bytes()[:80]


def test_a_debug_build_has_names_and_lines(tmp_path):
    assert build(tmp_path, "--debug") == 0
    innermost = run(tmp_path, HOST.replace('{"n": 1}', '{"n": None}') % {}).splitlines()[-2]
    assert '"roamcast/wire/attrs.py"' in innermost and innermost.endswith("in _check")
    assert "line 1," not in innermost


def test_a_protocol_of_ones_own_is_built_in_and_a_rebuild_takes_it_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/__init__.py").write_text(ROUTER.replace("\n", "\r\n"), "utf-8-sig")
    assert build("out", "--stacks", "gossip,router=mine:Loud") == 0
    out = tmp_path / "out"
    assert run(out, HOST % {"router": "mine:Loud"}) == "relaying 1 5\n{'published': 1}\n"
    (out / "mine/notes.txt").write_text("not the build's")
    assert build("out") == 0
    assert not [path for path in compiled(out) if "mine" in path or "gossip" in path]
    assert (out / "mine/notes.txt").exists()


@pytest.mark.parametrize(
    ("stack", "complaint"),
    [
        ("floood", "unknown stack 'floood': choose from"),
        ("recovery=shove", "can't load the recovery protocol 'shove'"),
        ("router=absent:Router", "there is no module absent"),
        ("router=broken:Router", "broken.py"),
        ("router=empty:Router", "empty.py does not define Router"),
        ("router=modern:Router", "MicroPython can't compile"),
    ],
)
def test_a_wrong_stack_is_refused_and_nothing_is_written(
    tmp_path, monkeypatch, capsys, stack, complaint
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken.py").write_text("class Router(:")
    (tmp_path / "empty.py").write_text("")
    (tmp_path / "modern.py").write_text("Router = {**{}}")
    assert build("out", "--stacks", stack) == 2
    assert complaint in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_package_of_somebody_elses_is_not_replaced(tmp_path, capsys):
    (tmp_path / "package.json").write_text("{}")
    assert build(tmp_path) == 2
    assert "package.json would be replaced" in capsys.readouterr().err
    assert (tmp_path / "package.json").read_text() == "{}"
