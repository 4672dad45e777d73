"""A Linux node's files and socket."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from agents import Field
from cards import make_card
from nodes import PATIENCE, free_ports, udp_link
from roamcast.errors import Refused
from roamcast.wire import cbor
from roamcast_host import config, identity, moments, roster
from roamcast_host.bindings import bindings
from roamcast_host.client import Client
from roamcast_host.keys import read_keys
from roamcast_host.orders import Orders
from roamcast_host.roster import Entry
from roamcast_host.store import Store
from roamcast_radio import ibss, parse_spec
from roamcast_tools.field.provision.changes import RECORD, Changes
from roamcast_tools.field.provision.system import System
from samples import KEYS, READING, every, every_release, lacking

from .stand_ins import OnAPi, converse


@every_release
def test_a_key_file_holds_its_three_keys(release, tmp_path):
    path = Path(shutil.copy(release / "linux/network.key", tmp_path))
    path.chmod(0o600)  # as it was written: git doesn't keep that
    assert read_keys(path) == KEYS


@every_release
def test_a_node_keeps_its_drawn_id(release, tmp_path):
    path = Path(shutil.copy(release / "linux/id.json", tmp_path))
    drawn = json.loads(path.read_text())["id"]
    assert identity.node_id(OnAPi(tmp_path), {"10000000abcd"}) == drawn


@every_release
def test_a_config_gives_its_settings(release):
    read = config.load(release / "written/node.toml", {}, {})
    assert (read.id, read.key.name, str(read.state)) == (7, "network.key", "/var/lib/roamcast")
    assert (read.profile, read.group, read.hold) == ("board", "sensors", 500)
    assert (read.log, read.log_files, read.log_file_kb) == ("brief", 4, 1024)
    assert read.position == "nmea:/dev/ttyACM0,baud=4800"
    links, stacks = bindings(read.link, read.stack, read.options)
    assert stacks == [("gossip", {"probability": 0.5}, [0]), ("lstree", {"max_degree": 3}, [1])]
    _, cell = ibss.parse(parse_spec(links[0]), 1400)
    assert (cell.channel, cell.cell, cell.bssid, cell.rate) == (6, "farm", "02:52:58:16:d0:45", 2)


@every_release
def test_a_roster_gives_its_nodes(release):
    assert roster.read(release / "written/roster.toml") == {
        1: Entry(name="base", lat=45.5, lon=9.25, ssh="pi@base.example", state="/var/lib/roamcast"),
        9: Entry(name="north field", leaf=True),
    }


@every_release
@pytest.mark.parametrize(
    ("sample", "read"),
    [
        ("linux/network.key", read_keys),
        ("linux/id.json", lambda path: identity.node_id(path.parent, set())),
        ("linux/subscriber.state", Store),
        ("written/node.toml", lambda path: config.load(path, {}, {})),
        ("written/roster.toml", roster.read),
    ],
)
def test_a_newer_file_is_refused_and_left_as_it_is(release, tmp_path, sample, read):
    path = tmp_path / Path(sample).name
    path.write_bytes(newer := re.sub(rb"\d+", b"99", (release / sample).read_bytes(), count=1))
    with pytest.raises(Refused, match=rf"{path.name} is of version 99, .*: upgrade Roamcast"):
        read(path)
    assert path.read_bytes() == newer


def saved(path, tmp_path):
    with closing(Store(Path(shutil.copy(path, tmp_path)))) as store:
        return {key.removeprefix(b"core/"): store[key] for key in store.keys(b"core/")}


@every_release
def test_nodes_resume_with_their_kept_events_deliveries_setting_and_trial(release, tmp_path):
    field = Field()
    for name in ("publisher", "subscriber"):
        field.stored[name] = saved(release / f"linux/{name}.state", tmp_path)
    field.join("publisher", "subscriber", "newcomer")
    field.subscribe("subscriber", "kind = 'valve'")
    field.subscribe("newcomer", "kind = 'valve' OR kind = 'parcel'")
    field.run(15_000)
    assert sorted(field.received("newcomer")) == [1, 2, 3, 4]
    assert field.received("subscriber") == []  # it had them before
    assert not field["subscriber"].journal.full
    assert field.agents["subscriber"].trial.name == "later"
    assert "bad_state" not in field["subscriber"].status()["drops"]


@pytest.mark.slow
@every_release
def test_a_named_subscription_resumes_after_its_last_acknowledgement(release, machine):
    (machine.folder / "lone").mkdir()
    shutil.copy(release / "linux/subscriber.state", machine.folder / "lone/state")
    with Client(machine.lone_node().state) as client:
        archive = client.subscribe("kind = 'valve'", name="archive")
        events = [archive.get(PATIENCE), archive.get(PATIENCE)]
    assert [(e.source, e.attrs, e.missed, e.redelivered) for e in events] == [
        (1, {"kind": "valve", "n": 2}, 0, True),
        (1, {"kind": "valve", "n": 3}, 0, False),
    ]


@pytest.mark.slow
@every("linux/kinds.state")
def test_held_events_keep_their_marks_and_a_replaced_one_is_not_missed(path, machine):
    (machine.folder / "lone").mkdir()
    shutil.copy(path, machine.folder / "lone/state")
    with Client(machine.lone_node().state) as client:
        held = client.subscribe("n > 0", name="kinds")
        events = [held.get(PATIENCE) for _ in range(3)]
    marks = [(e.attrs["n"], e.urgent, e.kept, bool(e.latest), e.missed) for e in events]
    assert marks == [(4, 1, 0, 0, 0), (1, 0, 1, 0, 0), (3, 0, 0, 1, 0)]


@every("linux/kinds.state")
def test_a_node_resumes_with_the_order_that_it_posted(path, tmp_path, monkeypatch):
    monkeypatch.setattr(moments, "elapsed", lambda *_: (0, False))  # or it would be a day old
    agent = Field().join("a").agents["a"]
    with closing(Store(Path(shutil.copy(path, tmp_path)))) as store:
        Orders(agent, store)
    assert [cbor.decode(each.body) for each in agent.notices.table.values()] == [[[9], {"n": 1}]]


@pytest.fixture
def node(machine):
    """A new one for each test, as the kept events of one would reach the next."""
    return machine.node("lone", "--open", "--id=7", "--link", udp_link(*free_ports(2)))


def replies(path, node):
    """Those that the recorded requests got then, and those that they get now."""
    connections = [each.splitlines() for each in path.read_text().split("\n\n")]
    asked = [[line[2:] for line in lines if line[0] == ">"] for lines in connections]
    old = [json.loads(line[2:]) for lines in connections for line in lines if line[0] == "<"]
    new = [json.loads(line) for lines in converse(node.state, asked) for line in lines]
    assert [each["type"] for each in new] == [each["type"] for each in old]
    assert lacking(dict(enumerate(old)), dict(enumerate(new))) == []
    return old, new


@every("linux/kinds.txt")
def test_requests_with_options_and_for_files_get_the_replies_that_they_got(path, node):
    kinds = {each["type"] for each in replies(path, node)[1]}
    assert kinds == {"subscribed", "published", "replies", "ready", "posted", "decided"}


@every_release
def test_requests_get_the_replies_that_they_got(release, node):
    old, new = replies(release / "linux/socket.txt", node)
    kinds = "subscribed published status subscribed event unsubscribed error"
    assert [each["type"] for each in new] == kinds.split()
    assert new[4]["attrs"] == old[4]["attrs"] == READING | {"raw": {"$bytes": "AP8="}}
    assert new[6]["error"] == old[6]["error"]


@every_release
def test_a_program_for_the_clients_runs(release, node):
    program = [sys.executable, release / "written/client.py", node.state]
    assert subprocess.check_output(program, text=True, timeout=PATIENCE).splitlines() == [
        "True 7 {'n': 1} 0 False",
        "True 7 {'n': 2} 0 False",
        "refused True",
        "{'n': 3}",
    ]


@every_release
def test_a_provisioned_card_can_be_given_back(release, tmp_path):
    card = make_card(tmp_path)
    (card / "etc/roamcast").mkdir()
    shutil.copy(release / "linux/provisioned.json", card / RECORD[1:])
    (card / "etc/motd").write_text("ours\n")
    (card / "opt/sample").mkdir(parents=True)
    (card / "opt/sample/link").symlink_to("/etc/motd")
    motd, link = Changes(System(card), {}).list
    assert (motd.action, motd.path, motd.entry.data) == (
        "restore",
        "/etc/motd",
        b"the owner's own\n",
    )
    assert (link.action, link.path) == ("remove", "/opt/sample/link")
