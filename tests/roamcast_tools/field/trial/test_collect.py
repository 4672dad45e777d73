import json
import os
import pwd
from contextlib import closing
from types import SimpleNamespace

import pytest

from gateways import arrival
from roamcast_gateway import database
from roamcast_gateway.store import Store
from roamcast_host.logs import LogFiles, encode
from roamcast_tools.cli import main
from roamcast_tools.field.trial import record, sources
from roamcast_tools.field.trial.plan import Plan
from roamcast_tools.observe import trial_record

TRIAL = 1_767_268_800
LOG = "00000003-00000000000000aa.jsonl"
GPX = """<?xml version="1.0"?>
<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>
<trkpt lat="45.5" lon="9.25"><time>2026-01-01T13:00:05+01:00</time></trkpt>
<trkpt lat="45.4" lon="-9"><time>2026-01-01T12:00:00.5Z</time></trkpt>
</trkseg></trk></gpx>"""


@pytest.fixture
def state(tmp_path):
    """A coordinator's folder, after a trial with the nodes 7 and 8."""
    (tmp_path / "state/trials").mkdir(parents=True)
    store = record.RecordStore(tmp_path / "state")
    store.put(record.new(Plan(name="earlier", stacks=("flood",)), TRIAL - 1, [7], {}))
    store.put(record.new(Plan(name="orchard", stacks=("flood",)), TRIAL, [7, 8], {}))
    return tmp_path / "state"


@pytest.fixture
def collect(trial, state, tmp_path):
    return lambda *words: trial(state, "collect", "--out", tmp_path / "out", *words)


def phase(n, part, trial=TRIAL, elapsed=0):
    return {
        "n": n,
        "t": 1000 * n,
        "type": "phase",
        "trial": trial,
        "part": part,
        "elapsed": elapsed,
    }


def write_log(state, node, parts=("lead", "over"), trial=TRIAL):
    (state / "log").mkdir(parents=True, exist_ok=True)
    head = {"v": 1, "node": node, "boot": "00000000000000aa"}
    records = [head | phase(n, part, trial) for n, part in enumerate(parts)]
    (state / "log" / LOG).write_text("".join(map(encode, records)))
    return state / "log" / LOG


def states(outcome):
    return {row["id"]: row["log"] for row in outcome["nodes"]}


def test_cards_are_added_one_by_one_until_no_node_is_missing(collect, state, tmp_path):
    (state / "roster.toml").write_text("[nodes]\n8 = {name = 'rover'}")
    write_log(tmp_path / "first/var/lib/roamcast", 7)
    status, outcome = collect("--card", tmp_path / "first")
    assert (status, outcome["nodes"][1]) == (1, {"id": 8, "name": "rover", "log": "missing"})
    assert json.loads((tmp_path / "out/trial.json").read_text())["missing"] == [8]
    write_log(tmp_path / "media/rootfs/var/lib/roamcast", 8, ["lead"])
    status, outcome = collect("--card", tmp_path / "media")
    assert (status, states(outcome)) == (0, {7: "complete", 8: "unfinished"})
    assert json.loads((tmp_path / "out/trial.json").read_text())["missing"] == []


def test_a_late_node_counts_and_a_log_of_another_trial_does_not(collect, tmp_path):
    for node, trial in ((7, TRIAL - 1), (9, TRIAL), (10, TRIAL - 1)):
        write_log(tmp_path / f"run/nodes/{node}", node, trial=trial)
    _, outcome = collect("--card", tmp_path / "run")
    assert states(outcome) == {7: "not of this trial", 8: "missing", 9: "complete"}
    assert outcome["missing"] == [7, 8]


def boot(name, count, parts, began=0):
    """A record a second. The trial began at the second `began` of this boot."""
    head = {"v": 1, "node": 7, "boot": name * 16}
    records = [head | {"n": n, "t": 1000 * n, "type": "tx"} for n in range(count)]
    for n, part in parts.items():
        records[n] |= phase(n, part, elapsed=1000 * (n - began))
    return records


ONE_BOOT = [boot("a", 20, {5: "lead", 8: "measure", 12: "drain", 15: "over"}, began=5)]
REBOOTED = [
    boot("c", 4, {1: "lead"}),
    boot("b", 4, {1: "measure"}, began=-10),
    boot("a", 4, {1: "measure", 3: "over"}, began=-20),
]
LATE = [boot("b", 20, {}), boot("a", 4, {1: "measure", 3: "over"}, began=-9)]


@pytest.mark.parametrize(
    ("boots", "lost", "hole"),
    [
        (ONE_BOOT, [], None),
        (ONE_BOOT, [0, 1, 8], None),  # before the trial and after it
        (ONE_BOOT, [0, 1, 2], "start"),
        (ONE_BOOT, [5], "middle"),
        (ONE_BOOT, [7], "end"),
        (REBOOTED, [], None),
        (REBOOTED, [0, 1], "start"),
        (REBOOTED, [1], "middle"),  # the end of a boot
        (REBOOTED, [2, 3], "middle"),  # a whole boot
        (LATE, [0, 1], None),  # what is left of the earlier boot outlasts the trial's start
        (LATE, range(8), "start"),
    ],
)
def test_a_log_that_lacks_files_of_the_trial_is_not_complete(
    collect, state, capsys, tmp_path, boots, lost, hole
):
    (state / "log").mkdir()
    pairs = [records[n : n + 2] for records in boots for n in range(0, len(records), 2)]
    for number, pair in enumerate(pairs):
        if number not in lost:
            name = f"{number:08}-{pair[0]['boot']}.jsonl"
            (state / "log" / name).write_text("".join(map(encode, pair)))
    write_log(tmp_path / "card", 8)
    status, outcome = collect("--card", tmp_path / "card")
    assert (status, states(outcome)[7]) == ((1, "incomplete") if hole else (0, "complete"))
    assert outcome["nodes"][0].get("lacks") == hole


@pytest.mark.parametrize(
    ("boots", "damage", "hole"),
    [
        (REBOOTED, lambda lines: lines, None),
        (REBOOTED, lambda lines: lines[:2] + lines[3:], "middle"),
        (REBOOTED, lambda lines: [*lines[:3], lines[3][:20]], "middle"),
        (REBOOTED, lambda lines: lines[2:], "start"),
        (ONE_BOOT, lambda lines: [*lines[:9], "\0\0\n", "[]\n", *lines[9:]], None),
    ],
)
def test_a_boards_log_has_a_file_for_each_boot_and_no_order(collect, state, boots, damage, hole):
    (state / "log").mkdir()
    for records in boots:
        lines = list(map(encode, records))
        text = "".join(damage(lines) if records is boots[0] else lines)
        (state / "log" / f"{records[0]['boot']}.jsonl").write_text(text)
    assert collect()[1]["nodes"][0].get("lacks") == hole


def test_what_a_full_disk_refused_before_a_restart_is_a_hole(collect, state, monkeypatch):
    for records in REBOOTED:
        log = LogFiles(state / "log", records[0]["boot"], 1 << 20, 8)
        log.write(records[:3])
        with monkeypatch.context() as patch:
            if records is REBOOTED[0]:
                patch.setattr(os, "write", lambda descriptor, data: 0)
            log.write(records[3:])
        log.close()
    assert states(collect()[1])[7] == "incomplete"


@pytest.mark.parametrize("over", ["card", "ssh"])
def test_a_node_holds_on_to_a_trials_records_only_until_they_are_collected(
    collect, state, tmp_path, request, over
):
    def held():
        return sorted(int(mark.name[:8]) for mark in (tmp_path / "pi/log").glob("*.trial-*"))

    (tmp_path / "pi").mkdir()
    words = ["--card", tmp_path / "pi"]
    if over == "ssh":
        (state / "roster.toml").write_text(f'[nodes]\n7 = {{ssh = "pi", state = "{words[1]}"}}')
        words = ["--ssh-config", request.getfixturevalue("ssh_config")]
    log, [records] = LogFiles(tmp_path / "pi/log", "a" * 16, 700, 100), ONE_BOOT
    log.write(records[:8])
    log.write(records[8:14])
    collect("--trial", "earlier", "--out", tmp_path / "other", *words)
    assert held() == [0, 1]
    collect(*words)
    assert held() == [1]  # which is still growing
    log.write(records[14:])
    log.close()
    assert (states(collect(*words)[1])[7], held()) == ("complete", [])


@pytest.mark.slow
def test_ssh_fetches_only_what_is_new_and_one_failure_stops_no_other(
    collect, state, tmp_path, ssh_config
):
    remote = tmp_path / "a pi's $HOME {folder}"
    log = write_log(remote, 7, ["lead"] * 3000 + ["over"])
    nodes = f'7 = {{ssh = "pi", state = "{remote}"}}\n8 = {{ssh = "pi", state = "{tmp_path}"}}'
    (state / "roster.toml").write_text("[nodes]\n" + nodes)
    status, outcome = collect("--ssh-config", ssh_config)
    assert (status, states(outcome)) == (1, {7: "complete", 8: "missing"})
    assert len(outcome["errors"]) == 1 and f"{tmp_path}/log" in outcome["errors"][0]
    copy = tmp_path / "out/nodes/7/log" / LOG
    assert copy.read_bytes() == log.read_bytes()

    # What a broken connection leaves, with a sign of whether the start is fetched again.
    copy.write_bytes(log.read_bytes()[:100_000].replace(b"lead", b"LEAD", 1) + b"\0\0")
    collect("--ssh-config", ssh_config)
    assert copy.read_bytes() == log.read_bytes().replace(b"lead", b"LEAD", 1)

    known = ssh_config.with_name("known")
    other_key = ssh_config.with_name("key.pub").read_text()
    known.write_text(f"{known.read_text().split()[0]} {other_key}")
    assert "verification failed" in collect("--ssh-config", ssh_config)[1]["errors"][0]


def test_ssh_finds_a_state_folder_in_the_users_home(
    collect, state, tmp_path, ssh_config, monkeypatch
):
    monkeypatch.setattr(sources, "PI_STATE", str(tmp_path / "absent"))
    write_log(ssh_config.with_name(".local") / "state/roamcast", 7)
    write_log(ssh_config.with_name("second node"), 8)
    (state / "roster.toml").write_text('[nodes]\n8 = {ssh = "pi", state = "~/second node"}')
    status, outcome = collect("--ssh-config", ssh_config, "--ssh", "pi")
    assert (status, states(outcome)) == (0, {7: "complete", 8: "complete"})


def test_a_track_is_attached_by_name(collect, state, tmp_path):
    (state / "roster.toml").write_text("[nodes]\n8 = {name = 'rover'}")
    (tmp_path / "walk.gpx").write_text(GPX, encoding="utf-8-sig", newline="\r\n")
    collect("--gpx", f"rover={tmp_path / 'walk.gpx'}")
    assert (tmp_path / "out/tracks/8.csv").read_text().splitlines() == [
        "wall,lat,lon",
        "1767268800500,45.4000000,-9.0000000",
        "1767268805000,45.5000000,9.2500000",
    ]


def test_the_gateways_copy_is_renewed_but_never_by_a_damaged_or_emptier_one(
    collect, state, tmp_path
):
    def copied():
        with database.reading(tmp_path / "out/gateway.db") as copy:
            return len(list(database.in_time_order(copy)))

    path = state / "gateway.db"
    with closing(Store(path)) as running:
        for count in (500, 1000):
            running.add(arrival({"n": n}) for n in range(500))
            assert (collect()[1]["errors"], copied()) == ([], count)
    whole = path.read_bytes()
    for damaged in (b"no database" * 1000, whole[:-12288] + b"\xff" * 4096 + whole[-8192:]):
        path.write_bytes(damaged)
        assert "is damaged" in collect()[1]["errors"][0]
    path.unlink()
    Store(path).close()
    assert (collect()[1]["errors"], copied()) == ([], 1000)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--trial", "nothing"], "no record of trial 'nothing'"),
        (["--card", "{}/nowhere"], "no such folder"),
        (["--card", "{}/state"], "holds no logs"),
        (["--ssh=-V"], "not like USER@HOST"),
        (["--gpx", "walk.gpx"], "NODE=FILE"),
        (["--gpx", "shed={}/route.gpx"], "'shed' is neither"),
        (["--gpx", "7={}/route.gpx"], "no track point has a time"),
        (["--gpx", f"7={__file__}"], "not valid GPX"),
        (["--gpx", "7={}/none.gpx"], "none.gpx"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(collect, tmp_path, words, cause):
    (tmp_path / "route.gpx").write_text(GPX.replace("time>", "name>"))
    status, message = collect(*(word.format(tmp_path) for word in words))
    assert status == 2 and cause in message
    assert not (tmp_path / "out").exists()


@pytest.fixture
def before_sudo(state, tmp_path, monkeypatch):
    """The same folder, as the default one of another user who has called sudo."""
    theirs = tmp_path / "home/.local/state/roamcast"
    theirs.parent.mkdir(parents=True)
    monkeypatch.setenv("SUDO_UID", str(os.getuid() + 1))
    monkeypatch.delenv("SUDO_HOME", raising=False)
    user = SimpleNamespace(pw_uid=os.getuid() + 1, pw_dir=tmp_path / "home")
    monkeypatch.setattr(pwd, "getpwuid", lambda _: user)
    return state.rename(theirs)


@pytest.mark.parametrize("root_has", ["nothing", "roamcast"])
def test_sudo_finds_the_node_of_the_user_who_called_it(
    before_sudo, root_has, tmp_path, monkeypatch, capsys
):
    (tmp_path / "root" / root_has).mkdir(parents=True)
    monkeypatch.delenv("ROAMCAST_STATE", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "root"))
    write_log(before_sudo, 7)
    assert main(["trial", "collect", "--json", "--out", str(tmp_path / "out")]) == 1
    assert states(json.loads(capsys.readouterr().out)) == {7: "complete", 8: "missing"}


def test_sudo_shares_the_record_of_a_user_who_cant_write_the_nodes_folder(
    before_sudo, tmp_path, monkeypatch
):
    store = record.RecordStore(tmp_path)
    store.put(store.latest() | {"stopped": 5})
    assert trial_record.read(before_sudo / f"trials/{TRIAL}.json")["stopped"] == 5
    monkeypatch.setenv("SUDO_UID", str(os.getuid()))  # One who can would have kept it there.
    assert record.RecordStore(tmp_path).latest() is None


def test_it_says_when_the_folder_holds_an_older_trial(collect, state, tmp_path, capsys):
    collect("--trial", TRIAL - 1)
    main(["trial", "collect", "--state", str(state), "--out", str(tmp_path / "out")])
    said = capsys.readouterr().err
    assert "collecting 'earlier'" in said and "for the latest, give another --out" in said


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ('"marks": []', '"marks": ["rain"]', "'marks' is missing or wrong"),
        ('"name"', '"title"', "'name' is missing or wrong"),
        ('"8": {}', '"8": {"name": 8}', "'nodes' is missing or wrong"),
        ('"v": 1,', '"v": 1,,', "line 2"),
    ],
)
def test_a_mistake_in_an_edited_record_is_placed(collect, state, right, wrong, cause):
    path = state / f"trials/{TRIAL}.json"
    path.write_text(path.read_text().replace(right, wrong))
    status, message = collect()
    assert status == 2 and cause in message


def test_two_trials_never_share_a_folder(collect, tmp_path):
    collect("--trial", "earlier")
    assert list(states(collect()[1])) == [7]
    assert "holds trial 'earlier'" in collect("--trial", "orchard")[1]
    (tmp_path / "out/trial.json").write_text('{"v": 2}')
    assert "version 2" in collect()[1]
    (tmp_path / "out/trial.json").unlink()
    (tmp_path / "out/nodes").mkdir()
    assert "something other than a trial" in collect()[1]
