"""`roamcast init`, and that what it writes runs as it says."""

import errno
import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from boards import Bench
from nodes import free_ports, roamcast, wait_for
from roamcast_tools.cli import main, starter

READING = re.compile(r"node (\d+) reads \d\d\.\d")


@pytest.fixture
def steps(tmp_path, monkeypatch, capsys):
    """Enters a starter folder, and gives the words of each command that `init` suggests."""
    assert main(["init", str(tmp_path / "my orchard")]) == 0
    lines = [line for line in capsys.readouterr().err.splitlines() if line.startswith("  ")]
    (cd, folder), *commands = (shlex.split(line, comments=True) for line in lines)
    assert cd == "cd"
    monkeypatch.chdir(folder)
    return {words[1]: words[1:] for words in commands}


def test_every_shipped_file_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["init"]) == 0
    shipped = Path(starter.__file__).with_name("files")
    assert contents(tmp_path) == contents(shipped)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_nothing_is_replaced_or_written_through_a_link(tmp_path, capsys):
    (tmp_path / "app.py").write_text("mine")
    (tmp_path / "node.toml").symlink_to("elsewhere")
    assert main(["init", str(tmp_path)]) == 0
    assert contents(tmp_path).keys() == starter.FILES.keys() - {"node.toml"}
    assert (tmp_path / "app.py").read_text() == "mine"
    assert re.findall(r"left +(\S+)", capsys.readouterr().out) == ["node.toml", "app.py"]


def test_a_full_disk_leaves_no_part_to_be_kept_next_time(tmp_path, monkeypatch, capsys):
    def read(path):
        if path.name == "app.py":
            raise OSError(errno.ENOSPC, "No space left on device")
        return b"text"

    monkeypatch.setattr(Path, "read_bytes", read)
    assert main(["init", str(tmp_path)]) == 2
    assert "app.py: No space left" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_scenario_meets_its_expectations_in_the_simulator(steps, capsys):
    assert main([*steps["sim"], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["delivered"] > 50


@pytest.mark.slow
def test_the_scenario_runs_the_app_in_the_emulator(steps, machine):
    closer = ["--set=topology.nodes=3", "--set=topology.area=100", "--set=expect={duplicates=0}"]
    run = machine.command(*steps["emulate"], *closer, "--stay", "--allow-overload")
    run.wait_to_say("frames")
    outputs = [Path(f"runs/emulated/nodes/{node}/stdout.txt") for node in range(3)]
    wait_for(lambda: all(len(set(READING.findall(each.read_text()))) == 3 for each in outputs))
    assert run.stop(signal.SIGINT) == 0


@pytest.mark.slow
def test_the_app_runs_beside_a_node_with_the_config(steps, machine, monkeypatch):
    monkeypatch.setenv("ROAMCAST_STATE", str(machine.folder / "state"))
    config = Path("node.toml")
    for usual, free in zip((":7001", ":7002"), free_ports(2), strict=True):
        config.write_text(config.read_text().replace(usual, f":{free}"))
    assert main(steps["keygen"]) == 0
    machine.command(*steps["node"], "--id=7").wait_to_say("is up")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-u", *steps["app.py"]], **pipes) as app:
        line = app.stdout.readline()
        app.send_signal(signal.SIGINT)
        assert app.communicate()[1] == ""
    assert READING.findall(line) == ["7"]


@pytest.mark.slow
def test_the_app_runs_on_a_board(steps, machine):
    assert main(steps["keygen"]) == 0
    with Bench(machine) as bench:
        board = bench.blank().plug_in()
        words = [board.device if word == "/dev/ttyUSB0" else word for word in steps["flash"]]
        done = roamcast(*words, "--id=7")
        assert done.returncode == 0, done.stderr
        board.wait_to_print("node 7 reads ")
