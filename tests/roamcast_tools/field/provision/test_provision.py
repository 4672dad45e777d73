"""`roamcast provision` on make-believe cards in temporary folders, with make-believe wheels."""

import configparser
import errno
import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from cards import ARM, SWITCH, X86_64, make_card, make_wheels
from needs import tool
from nodes import free_ports, udp_link
from own_stacks import NEARBY, forgotten
from roamcast_host import config, identity
from roamcast_host.bindings import flat_options
from roamcast_host.keys import new_key, write_key
from roamcast_host.secret import read_secret
from roamcast_tools.cli import main
from roamcast_tools.field.owner import Owner
from roamcast_tools.field.provision import changes, package

PRIVATE = Ed25519PrivateKey.from_private_bytes(bytes(32))
PUBLIC = PRIVATE.public_key().public_bytes(
    serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
)


def snapshot(root):
    def held(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.is_file() and path.read_bytes(), path.stat().st_mode

    return {str(path.relative_to(root)): held(path) for path in root.rglob("*")}


@pytest.fixture
def card(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "sync", lambda: None)  # It would wait for every other test's files.
    write_key("network.key", new_key())
    Path("operator.pub").write_bytes(b"\xef\xbb\xbf" + PUBLIC + b" laptop\r\n")
    return make_card(tmp_path / "rootfs")


@pytest.fixture
def no_pip(monkeypatch):
    def assemble(target, wheels, out):
        (out / "module.py").write_text(str(target))

    monkeypatch.setattr(package, "assemble", assemble)


USUAL = ("--key", "network.key", "--country", "de", "--ssh-key", "operator.pub")


@pytest.fixture
def provision(capsys):
    def run(root, *words, status=0):
        assert main(["provision", str(root), "--json", *words]) == status
        printed, said = capsys.readouterr()
        if status:
            (line,) = said.splitlines()
            return line
        return {change["path"]: change["action"] for change in json.loads(printed)}

    return run


def test_the_cable_profile_outranks_the_one_that_imager_asks_for(card, provision, no_pip):
    """cloud-init gives Imager's a priority of 0 through netplan, or 120 by itself."""
    provision(card, *USUAL)
    cable = configparser.ConfigParser()
    cable.read(card / "etc/NetworkManager/system-connections/roamcast-cable.nmconnection")
    assert cable.getint("connection", "autoconnect-priority") > 120


def test_links_and_devices_on_a_card_bring_in_nothing_of_this_machine(card, provision, no_pip):
    provision(card, *USUAL)
    module, record = card / "opt/roamcast/lib/module.py", card / changes.RECORD[1:]
    module.symlink_to(module.rename("module").absolute())
    assert provision(card, *USUAL) == {"/opt/roamcast/lib": "replace"} and not module.is_symlink()
    (card / "etc/roamcast/node.toml").unlink()
    os.mkfifo(card / "etc/roamcast/node.toml")
    assert "node.toml is in the way" in provision(card, *USUAL, status=2)
    record.symlink_to(record.rename("record").absolute())
    assert "is damaged" in provision(card, "--undo", status=2)


def test_a_stacks_options_reach_the_card_and_a_wrong_one_does_not(card, provision, no_pip):
    provision(card, *USUAL, "--stack", "flood", "--option", "jitter=20")
    settings = tomllib.loads((card / "etc/roamcast/node.toml").read_text())
    assert settings["stack"] == {"name": "flood", "jitter": 20}
    before = snapshot(card)
    assert "jiter" in provision(card, *USUAL, "--stack=flood", "--option=jiter=20", status=2)
    assert snapshot(card) == before


def test_a_users_routers_reach_the_card_and_leave_with_the_undoing(card, provision, no_pip):
    before = snapshot(card)
    for name in ("usual", "on_a_link", "for trials/spare"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(f"{name}.py").write_text(NEARBY, "utf-16", newline="\r\n")
    words = ["--stack=usual.py", "--link=ibss:wlan0", "--link=udp:,stack=on_a_link.py"]
    words += ["--stacks=for trials/spare.py", "--option=on_a_link.py.hops=7"]
    with forgotten():
        provision(card, *USUAL, *words)
    settings = config.load(card / "etc/roamcast/node.toml", {}, {})
    files = [settings.stack, settings.link[1].partition("=")[2], *settings.stacks]
    assert files == [f"/etc/roamcast/stacks/{name}.py" for name in ("usual", "on_a_link", "spare")]
    assert {(card / file[1:]).read_text() for file in files} == {NEARBY}
    assert flat_options(settings.options) == {"on_a_link.py.hops": 7}
    provision(card, "--undo")
    assert snapshot(card) == before


@pytest.mark.slow
def test_a_card_gets_its_own_wheels_offline_and_a_node_that_runs(card, provision, machine):
    fitting = "cp313-cp313-manylinux_2_28_aarch64"
    others = ["cp311-cp311-manylinux_2_28_aarch64", "cp313-cp313-manylinux_2_28_x86_64"]
    make_wheels(Path("wheels"), fitting, *others)
    provision(card, *USUAL, "--wheels", "wheels")
    library = card / "opt/roamcast/lib"
    assert {path.read_text() for path in library.glob("*.tag")} == {fitting}
    assert (library / "roamcast_firmware/pi/roamcast.service").is_file()
    assert not list(library.glob("*/RECORD"))  # They differ with the Python that ran pip.

    here = ["--key", card / "etc/roamcast/network.key", "--link", udp_link(*free_ports(2))]
    here += ["--group", subprocess.check_output(["id", "-gn"], text=True).strip()]
    installed = ["env", f"PYTHONPATH={library}"]
    node = machine.node("pi", "--config", card / "etc/roamcast/node.toml", *here, prefix=installed)
    assert node.status()["keys"]


@pytest.mark.slow
def test_wheels_for_another_processor_are_refused(card, provision):
    make_wheels(Path("wheels"), "cp313-cp313-manylinux_2_28_x86_64")
    before = snapshot(card)
    message = provision(card, *USUAL, "--wheels", "wheels", status=2)
    assert "wheels lacks wheels for Python 3.13 on aarch64" in message
    assert snapshot(card) == before


def test_what_a_card_is_given(card, provision, no_pip):
    provision(card, *USUAL, "--link", "ibss:wlan0", "--link", "espnow:wlan1", "--link", "udp:")
    assert tomllib.loads((card / "etc/roamcast/node.toml").read_text()) == {
        "version": 1,
        "link": ["ibss:wlan0", "espnow:wlan1", "udp:"],
        "state": "/var/lib/roamcast",
        "key": "/etc/roamcast/network.key",
        "group": "roamcast",
        "stack": {"name": "adaptive"},
    }
    key = card / "etc/roamcast/network.key"
    assert (key.read_text(), key.stat().st_mode & 0o777) == (Path("network.key").read_text(), 0o600)
    unmanaged = (card / "etc/NetworkManager/conf.d/90-roamcast.conf").read_text()
    assert "unmanaged-devices+=interface-name:wlan0;interface-name:wlan1\n" in unmanaged
    assert "ieee80211_regdom=DE" in (card / "etc/modprobe.d/roamcast.conf").read_text()
    assert (card / SWITCH).read_text() == "[main]\nWirelessEnabled=true\n"
    authorized = (card / "opt/roamcast/operator/.ssh/authorized_keys").read_bytes()
    assert authorized == b"restrict " + PUBLIC + b" laptop\n"


def test_a_config_file_reaches_the_card_whole(card, provision, no_pip):
    text = 'link = "udp:"\nopen = true\nlog = "brief"\n[stack]\nname = "flood"\nprofile = "board"\n'
    Path("node.toml").write_text(text)
    provision(card, "--config", "node.toml")
    given, written = (
        config.load(path, {"state": "s", "group": "g"}, {})
        for path in (Path("node.toml"), card / "etc/roamcast/node.toml")
    )
    assert written == given


def test_it_is_previewed_repeated_and_undone(card, provision, no_pip):
    (card / "etc/sysctl.d").mkdir()
    (card / "etc/sysctl.d/90-roamcast.conf").write_text("# The owner's own.\n")
    new = snapshot(card)
    preview = provision(card, *USUAL, "--dry-run")
    assert snapshot(card) == new
    assert provision(card, *USUAL) == preview
    assert preview["/etc/sysctl.d/90-roamcast.conf"] == "replace"

    (card / "opt/roamcast/lib/__pycache__").mkdir()  # As after a boot.
    (card / "opt/roamcast/lib/__pycache__/module.pyc").touch()
    assert provision(card, *USUAL) == {}
    assert provision(card, *USUAL, "--stack", "flood") == {"/etc/roamcast/node.toml": "replace"}
    wired = provision(card, "--open", "--link", "packet:eth0")
    assert (wired["/etc/roamcast/network.key"], wired[f"/{SWITCH}"]) == ("remove", "restore")
    (card / SWITCH).write_text("The owner's, since it was given back.")

    provision(card, "--undo")
    assert snapshot(card) == new | {SWITCH: snapshot(card)[SWITCH]}
    assert (card / SWITCH).read_text().startswith("The owner's")
    assert provision(card, "--undo") == {}


def test_a_new_key_belongs_to_whoever_had_the_old_one(card, provision, no_pip):
    provision(card, *USUAL)
    key = card / "etc/roamcast/network.key"
    user = os.geteuid() or 990  # Only root can give a file away, as the Pi does at boot.
    os.chown(key, user, -1)
    write_key("next.key", new_key())
    assert provision(card, *USUAL, "--key", "next.key") == {"/etc/roamcast/network.key": "replace"}
    assert key.stat().st_uid == user


def test_undoing_keeps_the_logs_and_an_ssh_server_that_was_on_before(card, provision, no_pip):
    (card / "var/lib/roamcast/log").mkdir(parents=True)
    (card / "var/lib/roamcast/log/0.jsonl").write_text("{}\n")
    wants = card / "etc/systemd/system/multi-user.target.wants"
    wants.mkdir(parents=True)
    (wants / "ssh.service").symlink_to("/lib/systemd/system/ssh.service")
    before = snapshot(card)
    provision(card, *USUAL)
    provision(card, "--undo")
    assert snapshot(card) == before


def test_a_card_that_fills_up_is_left_as_it_was(card, provision, no_pip, monkeypatch):
    write = changes._write

    def write_until_full(path, entry):
        write(path, entry)
        if isinstance(entry, changes.Tree):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(changes, "_write", write_until_full)
    before = snapshot(card)
    assert "No space left" in provision(card, *USUAL, status=2)
    assert snapshot(card) == before


def test_an_absolute_link_on_the_card_leads_to_the_card(card, provision, no_pip, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (card / "opt").symlink_to(outside)
    provision(card, *USUAL)
    assert list(outside.iterdir()) == []
    assert (card / outside.relative_to("/") / "roamcast/lib/module.py").is_file()


def test_a_clone_of_a_card_that_has_booted_draws_its_own_id(card, provision, no_pip):
    provision(card, *USUAL)
    settings = config.load(card / "etc/roamcast/node.toml", {}, {})
    assert settings.id is None
    state = card / settings.state.relative_to("/")
    state.mkdir()
    ids = [identity.node_id(state, {serial}) for serial in ("first Pi", "first Pi", "second Pi")]
    assert ids[0] == ids[1] != ids[2]
    assert (state / "id.json").stat().st_mode & 0o040


def test_systemd_accepts_the_units_and_the_users(card, provision, no_pip):
    provision(card, *USUAL)
    for name in ("sysinit", "basic", "multi-user"):
        (card / f"usr/lib/systemd/system/{name}.target").write_text("[Unit]\nDescription=x\n")
    (card / "bin").symlink_to("usr/bin")
    for name in ("kill", "chown", "rfkill", "systemd-sysusers", "python3.13"):
        (card / "usr/bin" / name).touch()
        (card / "usr/bin" / name).chmod(0o755)

    def analyze(*words):
        command = [tool("systemd-analyze"), f"--root={card}", *words]
        return subprocess.run(command, capture_output=True, text=True)

    verdict = analyze("verify", "roamcast.service", "roamcast-prepare.service")
    assert (verdict.returncode, verdict.stdout + verdict.stderr) == (0, "")
    exposure = analyze("security", "--offline=true", "--threshold=35", "roamcast.service")
    assert exposure.returncode == 0, exposure.stdout
    users = [tool("systemd-sysusers"), f"--root={card}", "--dry-run"]
    said = subprocess.run(users, capture_output=True, text=True, check=True).stderr
    assert "user 'roamcast'" in said and "user 'roamcast-logs'" in said

    (card / "usr/local/bin/roamcast").unlink()
    assert analyze("verify", "roamcast.service").returncode != 0


def remade(**how):
    return lambda card: (shutil.rmtree(card), make_card(card, **how))


def put(name, text=""):
    def spoil(card):
        (card / name).parent.mkdir(parents=True, exist_ok=True)
        (card / name).write_text(text)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (shutil.rmtree, "is not a folder"),
        (put("cmdline.txt"), "boot partition"),
        (lambda card: shutil.rmtree(card / "usr"), "not the root of a system"),
        (lambda card: (card / "etc/rpi-issue").unlink(), "no etc/rpi-issue"),
        (remade(machine=X86_64), "not for ARM"),
        (remade(machine=ARM, python="3.9"), "Python 3.9"),
        (put("opt/roamcast/lib/mine.py"), "in the way"),
        (put("etc/sysusers.d"), "sysusers.d"),
        (put("etc/roamcast/provisioned.json", '{"v": 2}'), "newer Roamcast"),
        (put("etc/roamcast/provisioned.json", '{"v": 1'), "damaged"),
    ],
)
def test_a_wrong_folder_is_left_as_it_was(card, provision, no_pip, spoil, cause):
    spoil(card)
    before = snapshot(card.parent)
    assert cause in provision(card, *USUAL, status=2)
    assert snapshot(card.parent) == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--country", "DE"], "give --key"),
        (["--open"], "give one, as in --country"),
        (["--open", "--country", "UK"], "not 'UK'"),
        ([*USUAL, "--key", "operator.pub"], "roamcast keygen"),
        ([*USUAL, "--ssh-key", "network.key"], "line 1: this is no OpenSSH public key"),
        ([*USUAL, "--ssh-key", "private"], "is a private key"),
        ([*USUAL, "--link", "wlan0"], "a link starts with"),
        ([*USUAL, "--link", "ibss:a\nb"], "name an interface"),
        ([*USUAL, "--link", "ibss:wlan0,chanel=6"], "unknown option 'chanel'"),
        ([*USUAL, "--link", "ibss:wlan0,rate=3"], "rate must be one of"),
        ([*USUAL, "--link", "espnow:wlan1,channel=36"], "from 1 to 14"),
        ([*USUAL, "--link", "serial:ttyUSB0"], "the port's path"),
        ([*USUAL, "--link", "serial:/dev/ttyUSB0,channel=6"], "unknown option 'channel'"),
        ([*USUAL, "--link", "packet:eth0,mtu=9"], "mtu must be"),
        ([*USUAL, "--link", "ibss:wlan0", "--link", "espnow:wlan0"], "another link uses wlan0"),
        ([*USUAL, "--config", "group.toml"], "group is 'staff'"),
        ([*USUAL, "--stack", "flod"], "flod"),
        ([*USUAL, "--stack", "mine.py"], "read the stack file mine.py"),
        ([*USUAL, "--stack", "lstree"], "needs one link, with addresses"),
        ([*USUAL, "--link", "udp:,stack=flod"], "flod"),
        ([*USUAL, "--link", "udp:,stack=mine.py"], "read the stack file mine.py"),
    ],
)
def test_a_wrong_setting_changes_nothing(card, no_pip, capsys, words, cause):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH
    Path("private").write_bytes(PRIVATE.private_bytes(*form, serialization.NoEncryption()))
    Path("group.toml").write_text('link = "udp:"\ngroup = "staff"\n')
    before = snapshot(card)
    assert main(["provision", str(card), *words]) == 2
    assert cause in capsys.readouterr().err
    assert snapshot(card) == before


def test_a_links_own_stack_reaches_the_card(card, provision, no_pip):
    links = ["packet:eth0,stack=flood", "udp:0.0.0.0:7000,bootstrap=127.0.0.1:7001,stack=lstree"]
    tables = "[stack.flood]\njitter = 20\n[stack.lstree]\nheartbeat = 500\n"
    Path("node.toml").write_text(f"open = true\nlink = {json.dumps(links)}\n{tables}")
    provision(card, "--config", "node.toml")
    written = config.load(card / "etc/roamcast/node.toml", {}, {})
    assert written.link == links
    assert written.options == {"flood": {"jitter": 20}, "lstree": {"heartbeat": 500}}


def test_a_card_with_an_id_gets_a_secret_and_never_the_owners_file(card, provision, no_pip):
    secret, owner = "/etc/roamcast/node.secret", Path("network.owner")
    assert secret not in provision(card, *USUAL)
    assert secret in provision(card, *USUAL, "--id=5", "--dry-run") and not owner.exists()
    assert provision(card, *USUAL, "--id=5", "--on-update=deploy")[secret] == "add"
    assert provision(card, *USUAL, "--on-update=deploy") == {}
    settings = config.load(card / "etc/roamcast/node.toml", {}, {})
    assert (settings.id, settings.secret, settings.on_update) == (5, Path(secret), "deploy")
    assert read_secret(card / secret[1:]).value == Owner(owner).credentials(5).secret
    assert owner.read_text().split()[-1] not in str(snapshot(card))
