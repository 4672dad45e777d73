import json
import re
import subprocess

import pytest

from cards import make_card, make_wheels
from nodes import PATIENCE, free_ports, udp_link, wait_for

pytestmark = pytest.mark.slow

PIS = ("gate", "barn", "pond")
LOST = "3-5d1f0c3a9b7e2468-41"  # on the page
# Far more rounds than are needed: the test stops the trial once it has seen enough.
SHORT = "--repeat 40 --lead 2 --warmup 2 --duration 4 --drain 1 --rate 10"


def logged(state, kind):
    lines = [
        line for log in sorted(state.glob("log/*")) for line in log.read_text().splitlines(True)
    ]
    return [json.loads(line) for line in lines if f'"type":"{kind}"' in line and line[-1] == "\n"]


def workload(state):
    return [r["attrs"] for r in logged(state, "publish") if "roamcast" not in r["attrs"]]


def served(node):
    """Whether this boot of a node has had an event from another."""
    boot = node.status()["boot"]
    return any(r["hops"] for r in logged(node.state, "deliver") if r["boot"] == boot)


def measured(node):
    """The stacks under which this boot of a node has seen a measured period end."""
    end = node.status()["boot"], "drain"
    return {r["stack"] for r in logged(node.state, "phase") if (r["boot"], r["part"]) == end}


def switch_on(machine, card, link):
    """Starts what the card's unit would, but on this machine's Python and dependencies."""
    words = ["--config", card / "etc/roamcast/node.toml", "--link", link]
    words += ["--key", card / "etc/roamcast/network.key", "--group", identity("-gn")]
    words += ["--secret", card / "etc/roamcast/node.secret"]
    installed = ["env", f"PYTHONPATH={card}/opt/roamcast/lib"]
    return machine.node(card / "var/lib/roamcast", *words, prefix=installed)


def identity(option):
    return subprocess.check_output(["id", option], text=True).strip()


def test_a_trial_with_a_reboot_goes_from_the_cards_to_the_cause_of_a_loss(
    follow, machine, tmp_path
):
    cards = [make_card(tmp_path / "mnt" / name) for name in PIS]
    make_wheels(tmp_path / "wheels", "py3-none-any")
    ports = free_ports(4)
    row = [udp_link(*(ports[m] for m in (n, n - 1, n + 1) if 0 <= m < 4)) for n in range(4)]
    stand_ins = {
        "/mnt": tmp_path / "mnt",
        "--country DE": f"--country DE --wheels {tmp_path / 'wheels'}",
        "ibss:wlan0": row[0],
        "--repeat 3 --duration 120": f"{SHORT} --wait {PATIENCE}",
        "trial stop": f"trial stop --wait {PATIENCE}",
        "trial status": f"trial status --wait {PATIENCE}",
    }
    with follow("docs/start/walk-trial.md", stand_ins) as walk:
        walk.skip("pip install")
        walk.run("roamcast keygen")
        for _ in cards:
            walk.run("roamcast provision")
        gate, barn, pond = (switch_on(machine, *each) for each in zip(cards, row[1:], strict=True))
        laptop = walk.start("roamcast node").wait_to_say("is up")

        walk.run("roamcast trial start")
        wait_for(lambda: served(barn))
        barn.kill()
        walk.run("roamcast trial mark")
        before = len(logged(pond.state, "phase"))
        wait_for(lambda: len(logged(pond.state, "phase")) >= before + 4)  # a whole phase
        barn.start()
        wait_for(lambda: measured(barn) == {"flood", "adaptive"} and served(barn))
        walk.run("roamcast trial status")
        walk.run("roamcast trial stop")
        assert {pi.status()["stack"] for pi in (gate, barn, pond)} == {"adaptive"}
        for node in (gate.command, barn.command, pond.command, laptop):
            node.stop()

        walk.run("roamcast trial collect")
        walk.run("roamcast analyze")
        listed = walk.run("roamcast explain")
        walk.stand_ins[LOST] = re.findall(r"^(3-\S+) +partitioned$", listed.out, re.MULTILINE)[-1]
        walk.run("roamcast explain")

    summary = json.loads((walk.folder / "report/summary.json").read_text())
    phases = [e["phase"] for node in walk.folder.glob("orchard/nodes/*") for e in workload(node)]
    # The trial is over once one node has stopped, and what the others still publish doesn't count.
    assert len(phases) - phases.count(max(phases)) <= summary["events"] <= len(phases)
    assert summary["delivery"] > 0.5 and summary["duplicates"] == summary["unwanted"] == 0
    assert summary["quality"]["reboots"] == 1
    assert summary["own"]["events"] > 0 and not summary["quality"]["nodes_without_logs"]
    assert {each["stack"] for each in summary["phases"] if each["delivered"]} == {
        "flood",
        "adaptive",
    }
    page = (walk.folder / "report/index.html").read_text()
    assert all(text in page for text in ("flood", "adaptive", "barn is dark"))
