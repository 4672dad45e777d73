"""What is turned down before any node starts."""

import pytest

from roamcast.errors import Refused
from roamcast_tools.cli import main
from roamcast_tools.emulate import Emulation

LINE = 'duration = 1\ntopology = { model = "line", nodes = 3, spacing = 100 }\n'
RADIO = LINE + "radio.range = 150\n"
LEAF = RADIO + "[groups.a]\nids = [1]\nsleep = 5\n"


@pytest.mark.parametrize(
    ("scenario", "options", "cause"),
    [
        (LINE + "wire.routed = true", [], "routed wires"),
        (RADIO, ["--set=topology.nodes=1001"], "1,001 nodes"),
        (RADIO + 'command = ["no such program"]', [], "nodes 0, 1, 2: 'no such program' is not"),
        (RADIO + 'command = ["./line.toml"]', [], "line.toml is not an executable file"),
        (RADIO + 'command = ["./app"]', [], "app has CRLF line ends"),
        (RADIO, ["--capture=app"], "app exists already"),
        (RADIO, ["--capture=absent/air.pcap"], "absent is no folder"),
        (RADIO, ["--gateway", "--gateway-node=3"], "no node 3"),
        (RADIO, ["--listen=127.0.0.1:0"], "need --gateway"),
        (LEAF, ["--gateway", "--gateway-node=1"], "node 1 is a leaf"),
        (LEAF + 'command = ["true"]', [], "groups.a has both `sleep` and `command`"),
    ],
    ids=range(11),
)
def test_the_cause_is_named_and_the_last_run_stays(
    tmp_path, monkeypatch, capsys, scenario, options, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app").write_bytes(b"#!/bin/sh\r\n")
    (tmp_path / "app").chmod(0o755)
    (tmp_path / "line.toml").write_text(scenario)
    assert main(["sim", "grid", "--set=topology.nodes=1", "--out=run"]) == 0
    capsys.readouterr()
    assert main(["emulate", "line.toml", "--medium=relay", "--out=run", *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert (tmp_path / "run/result.json").exists()


def test_an_emulation_that_was_never_started_says_so():
    with pytest.raises(Refused, match="not been started"):
        Emulation().client(0)
    with pytest.raises(Refused, match="not running"):
        Emulation().heal()
