"""`roamcast update`, on real daemons."""

import json
import os
import stat
from pathlib import Path

import pytest
from benchmarks.updates import credentials

from nodes import free_ports, udp_link, wait_for
from roamcast.errors import Refused
from roamcast.wire import cbor
from roamcast_host import keys
from roamcast_host.keys import KeyFile, Keys, read_keys
from roamcast_host.secret import Secret, read_secret
from roamcast_host.updates import Installer
from roamcast_runtime.updates.recipient import Recipient
from roamcast_runtime.updates.reports import FAILED
from roamcast_runtime.updates.warrants import IMAGE
from roamcast_tools.cli import main
from roamcast_tools.field.owner import Fleet, Member, Owner, obtain
from roamcast_tools.field.updates import control, package
from roamcast_tools.field.updates.targets import Census


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder with a key. Gives what it printed, and what it said."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        ended = main(list(map(str, words)))
        printed = capsys.readouterr()
        assert ended == status, printed.err
        return printed

    run("keygen", "network.key")
    return run


@pytest.fixture
def start(run, machine):
    """Starts a node that hears all others. Node 0 is the operator's, and has no secret."""
    ports = free_ports(4)

    def start(node, *words, secret=True):
        key = Path(f"{node}.key" if node else "network.key")
        if node:
            keys.write_keys(key, read_keys("network.key"))
        if node and secret:
            run("keygen", "network.key", "--secret", f"{node}.secret", "--id", node)
            words += ("--secret", f"{node}.secret")
        link = udp_link(ports[node], *(port for port in ports if port != ports[node]))
        return machine.node(f"node{node}", "--id", node, "--key", key, "--link", link, *words)

    return start


def states(printed):
    return {row["node"]: row["state"] for row in json.loads(printed.out)}


@pytest.mark.slow
def test_a_pi_runs_only_the_command_that_its_owner_configured(run, start):
    state = "--state", start(0).state
    plain = start(1)
    start(2, "--on-update", """sh -c 'grep fine "$0" >> got || { echo no good; exit 3; }'""")
    Path("app").write_text("fine\n")
    assert states(run("update", "app", "app", "--json", *state)) == {1: "stored", 2: "installed"}
    assert (plain.state / "update/app").read_text() == Path("got").read_text() == "fine\n"

    Path("app").write_text("broken\n")
    printed = run("update", "app", "app", "--to", 2, *state, status=1)
    assert printed.out.endswith(" 2: failed\n    no good\n    its command ended with status 3\n")
    assert "no update is pending" in run("update", "status", *state).err
    assert "runs Linux" in run("update", "image", "--to", 1, *state, status=2).err


@pytest.mark.slow
def test_an_update_stays_pending_for_a_node_that_is_away_until_it_is_cancelled(run, start):
    words = "--json", "--state", start(0).state
    absent = start(1)
    absent.kill()
    Path("app").write_text("first\n")
    assert states(run("update", "app", "app", "--wait", 0, *words, status=1)) == {1: "away"}
    absent.start()
    wait_for((absent.state / "update/app").exists)
    assert states(run("update", "status", *words)) == {1: "stored"}

    absent.kill()
    run("update", "app", "app", "--wait", 0, *words, status=1)
    assert "withdrawn: 1" in run("update", "cancel", *words).err
    assert states(run("update", "status", *words)) == {}


@pytest.mark.slow
def test_a_pending_update_outlasts_a_restart_of_the_only_node_that_has_it(run, start):
    base, absent = start(0), start(1)
    absent.kill()
    Path("app").write_text("first\n")
    run("update", "app", "app", "--wait", 0, "--state", base.state, status=1)
    base.kill()
    base.start()
    absent.start()
    wait_for((absent.state / "update/app").exists)


@pytest.mark.slow
def test_the_old_key_stays_until_all_have_the_new_and_a_stolen_node_never_gets_it(run, start):
    base, kept, stolen, absent = start(0), start(1), start(2), start(3)
    words = "update", "key", "--json", "--state", base.state
    first = read_keys("network.key").current
    absent.kill()
    outcome = states(run(*words, "--wait", 6, status=1))
    assert outcome == {1: "accepts", 2: "accepts", 3: "away"}
    assert read_keys("2.key") == read_keys("network.key") and read_keys("1.key").current == first

    absent.start()
    assert "check the id" in run(*words, "--without", 22, status=2).err
    assert states(run(*words, "--without", 2)) == {1: "installed", 3: "installed"}
    new = read_keys("network.key")
    assert new == Keys(new.current) == read_keys("1.key") == read_keys("3.key")
    assert new.current not in read_keys("2.key")
    assert base.status()["keys"] == kept.status()["keys"] == new.fingerprints()
    wait_for(lambda: stolen.status()["drops"].get("other_key"))

    run("keygen", "network.key", "--secret", "again.secret", "--id", 2)
    assert read_secret(Path("again.secret")).value != read_secret(Path("2.secret")).value


@pytest.mark.slow
def test_a_node_that_nobody_listed_holds_a_new_key_up_until_the_user_gives_up(run, start):
    base, _, _ = start(0), start(1), start(2, secret=False)
    words = "update", "key", "--state", base.state
    printed = run(*words, status=1)
    assert "node 2: refused\n    it has no secret: flash or provision it again" in printed.out
    assert states(run(*words, "--give-up", "--json")) == {1: "installed", 2: "cut off"}


def test_the_owners_file_is_private_and_never_replaced_or_given_to_a_node(run):
    said = run("keygen", "network.key", "--secret", "a.secret", "--id", 1).err
    owner = Path("network.owner")
    before = owner.read_bytes()
    assert "made the owner's file" in said
    run("keygen", "network.key", "--secret", "b.secret", "--id", 2)
    run("keygen", "network.key", "--secret", owner, "--id", 3, status=2)
    assert owner.read_bytes() == before and before.split()[-1] not in Path("a.secret").read_bytes()
    assert {stat.S_IMODE(os.stat(name).st_mode) for name in (owner, "a.secret")} == {0o600}
    node = "node", "--link", udp_link(*free_ports(2)), "--key", "network.key", "--secret"
    assert "no node may have" in run(*node, owner, status=2).err
    assert "secret of node 1, not of 2" in run(*node, "a.secret", "--id", 2, status=2).err
    for lost, other in ((owner, "network.owner.json"), (Path("network.owner.json"), owner)):
        lost.rename("backup")
        refusal = run("keygen", "network.key", "--secret", "c.secret", "--id", 4, status=2).err
        assert f"{lost} is missing" in refusal and os.path.exists(other)
        Path("backup").rename(lost)


def test_an_id_that_goes_to_another_board_gets_another_secret(run):
    owner = obtain(None, Path("network.key"))
    old, new = Member("board", "aa"), Member("board", "bb")
    owner.enrol(7, old)
    assert owner.secret(7, old).value == owner.credentials(7).secret != owner.secret(7, new).value
    owner.enrol(8, old)
    assert Owner(owner.path).fleet.nodes[7].kind is None


def test_a_key_file_that_cannot_be_written_has_a_stand_in_until_it_changes(run, monkeypatch):
    path, state, write = Path("network.key"), Path("."), keys.write_keys

    def read_only(where, new):
        if where == path:
            raise Refused("read-only")
        write(where, new)

    monkeypatch.setattr(keys, "write_keys", read_only)
    KeyFile(path, state).replace([b"n" * 16])
    assert KeyFile(path, state).keys == Keys(b"n" * 16) != read_keys(path)
    write(path, Keys(b"p" * 16))
    assert KeyFile(path, state).keys == Keys(b"p" * 16)
    KeyFile(path, state).replace([b"q" * 16])
    assert [read_keys(each) for each in state.glob("keys-*")] == [Keys(b"q" * 16)]


def test_all_means_the_nodes_that_an_app_is_written_for(run):
    nodes = {1: Member("board"), 2: Member("leaf"), 3: Member("linux"), 4: Member(None)}
    census = Census(Fleet(nodes=nodes), {}, 0)
    app = Path("app.py")
    app.write_text("def read(): pass\n")
    assert census.app(app, None)[1] == [2]
    for chosen, cause in (([1, 2], "which node 1 needs"), ([4], "node 4 was left out")):
        with pytest.raises(Refused, match=cause):
            census.app(app, chosen)
    app.write_text("def read():\n  return (\n")
    with pytest.raises(Refused, match=r"app.py, line \d: SyntaxError"):
        census.app(app, None)


@pytest.mark.slow
def test_a_key_for_some_nodes_does_not_wait_for_the_rest_nor_count_the_local_node(run, start):
    words = "--json", "--state", start(0).state
    start(1), start(2)
    printed = run("update", "key", "--to", 1, *words, status=1)  # long before --wait is over
    assert states(printed)[1] == "accepts" and "wasn't among those" in printed.out
    assert 0 not in states(run("update", "status", *words, status=1))
    assert "may still accept the old key" in run("update", "cancel", *words).err


@pytest.mark.slow
def test_a_local_node_with_a_key_file_of_its_own_follows_a_key_for_others(run, start):
    local, _ = start(1), start(2)
    words = "--key", "network.key", "--to", 2, "--json", "--state", local.state
    assert states(run("update", "key", *words)) == {1: "installed", 2: "installed"}
    assert read_keys("1.key") == read_keys("2.key") == read_keys("network.key")


@pytest.mark.slow
def test_no_key_is_sent_that_the_local_node_could_not_read(run, start, monkeypatch):
    base = start(0)
    run("keygen", "network.key", "--secret", "1.secret", "--id", 1)

    def spoil(path, new):
        keys.write_keys(path, new)
        path.chmod(0o644)

    monkeypatch.setattr(control, "write_keys", spoil)
    printed = run("update", "key", "--wait", 0, "--state", base.state, status=2)
    assert "didn't take its keys" in printed.err and not Owner(Path("network.owner")).pending()


@pytest.mark.slow
def test_nodes_that_all_refuse_do_not_keep_the_command_waiting(run, start, monkeypatch):
    words = "--owner", "other.owner", "--json", "--state", start(0).state
    start(1)
    for node in (1, 2):
        run("keygen", "network.key", "--secret", f"other{node}", "--id", node, *words[:2])
    monkeypatch.setattr(control, "_AWAY_S", 0)
    Path("app").write_text("first\n")
    printed = run("update", "app", "app", "--to", "1,2,99", *words, status=1)
    assert states(printed) == {1: "refused", 2: "away", 99: "away"}
    assert printed.err.startswith("node 99: this owner gave it no secret")

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(control.Operator, "_follow", interrupt)
    assert "stays pending" in run("update", "app", "app", *words, status=130).err


def test_a_new_secret_bars_orders_that_a_restored_list_has_forgotten(run):
    owner, listing = obtain(None, Path("network.key")), Path("network.owner.json")
    backup = listing.read_bytes()
    sent = owner.next_version()
    listing.write_bytes(backup)
    run("keygen", "network.key", "--secret", "1.secret", "--id", 1)
    assert sent <= read_secret(Path("1.secret")).since < owner.next_version()


def test_a_pi_takes_no_image_for_an_app_and_lets_no_other_user_read_updates(tmp_path):
    installer = Installer(tmp_path, None, None, None, None)
    order = package.make(IMAGE, 1, b"image", {1: credentials(1)}).order
    installer.stock(order.digest, 0, b"image")
    installer.install(order, iter([b"image"]))
    assert installer.attempt()[1] == FAILED and not (tmp_path / "update/app").exists()
    assert stat.S_IMODE((tmp_path / "update/parcels").stat().st_mode) == 0o700


def test_a_pis_damaged_record_bars_updates_until_it_has_a_later_secret(tmp_path):
    def restart(since):
        return Recipient(Installer(tmp_path, None, Secret(1, since, bytes(32)), None, None))

    intact = cbor.encode([[5, b"anchor", 0, b""]] * 3)
    restart(1).host.write_record(intact[:-1])
    assert restart(1).barred and restart(1).barred
    restart(1).host.write_record(intact)
    assert restart(6).host.read_record() == intact
    restart(6).host.write_record(intact[:-1])
    assert restart(6).barred
    assert not restart(7).barred


@pytest.mark.parametrize(("right", "wrong"), [('"linux"', '"Linux"'), ('n": 0\n', 'n": -1\n')])
def test_a_list_with_a_mistake_in_it_is_refused(run, right, wrong):
    run("keygen", "network.key", "--secret", "1.secret", "--id", 1)
    listing = Path("network.owner.json")
    listing.write_text(listing.read_text().replace(right, wrong))
    assert "damaged" in run("keygen", "network.key", "--secret", "2", "--id", 2, status=2).err
