"""An ordinary user, cards and a radio that are root's, and a stand-in for sudo between them.

The user is `nobody`. For want of a setuid program, the user's commands hold the right to change
their ids, which only the stand-in uses. It opens no file to them.
"""

import grp
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from cards import SWITCH, make_card, make_wheels
from installed import Installation, build_wheel
from needs import absent, tool
from nodes import PATIENCE, free_ports, udp_link

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to two users"),
]

USER = 65534
NET_BIND_SERVICE, NET_RAW = 1 << 10, 1 << 13
TRIAL = ["--stack=flood", "--lead=1", "--warmup=1", "--duration=600", f"--wait={PATIENCE}"]
# Like the real one, it forgets the environment, and doesn't search a virtual environment.
SUDO = """#!/bin/sh
echo "$*" >> "$HOME/asked"
if [ "$1" = -n ]; then
    [ -e "$HOME/password" ] && echo 'sudo: a password is required' >&2 && exit 1
    shift
fi
[ "$1" = -- ] && shift
exec setpriv --reuid=0 --regid=0 --clear-groups --inh-caps=-all env -i PATH=/usr/bin:/bin \\
    HOME="$HOME/../root" SUDO_UID=$(id -u) SUDO_HOME="$HOME" "$@"
"""


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        installed = Installation(folder, build_wheel(tmp_path_factory.mktemp("dist")))
        installed.borrow_extras()  # for pip
        yield installed


class Laptop:
    def __init__(self, folder, installation):
        folder.chmod(0o755)
        self.folder, self.home, self.roots = folder, folder / "home", folder / "root"
        self.state = self.home / ".local/state/roamcast"
        self.roots.mkdir(0o700)
        self.home.mkdir()
        os.chown(self.home, USER, USER)
        (folder / "sudo").write_text(SUDO)
        (folder / "sudo").chmod(0o755)
        self._program = installation.bin / "roamcast"

    def start(self, *words, sudo=False, prefix=(), stdin=subprocess.DEVNULL):
        command = [*prefix, tool("setpriv"), f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
        command += ["--inh-caps=+setuid,+setgid", "--ambient-caps=+setuid,+setgid"]
        return subprocess.Popen(
            [*command, *["sudo"] * sudo, self._program, *words],
            cwd=self.home,
            env={"HOME": str(self.home), "PATH": f"{self.folder}:/usr/bin:/bin"},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *words, status=0, **how):
        with self.start(*words, **how) as process:
            said = process.communicate()[0]
        assert process.returncode == status and "Traceback" not in said, said
        return said

    def node(self, *words, **how):
        return self.running("is up", "node", "--id=0", *words, **how)

    @contextmanager
    def running(self, ready, *words, **how):
        """Its process, and what it said until the line with `ready`."""
        with self.start(*words, prefix=apart(), **how) as process:
            try:
                said = ""
                while ready not in said:
                    said += (line := process.stdout.readline())
                    assert line, said
                yield process, said
            finally:
                process.send_signal(signal.SIGINT)

    def asked(self):
        """What sudo has been given to run since the last call."""
        log = self.home / "asked"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return [line for line in lines if not line.endswith("-- true")]

    def card(self):
        card = make_card(self.folder / "mnt/gate")
        (card / SWITCH).parent.chmod(0o700)  # as on Debian
        make_wheels(self.folder / "wheels", "py3-none-any")
        return card

    def put_on(self, card):
        """Gives a card the log of this laptop's node, as node 1's, with a Pi's modes."""
        log = shutil.copytree(self.state / "log", card / "var/lib/roamcast/log")
        for path in log.glob("*.jsonl"):
            path.write_text(path.read_text().replace('"node":0,', '"node":1,'))
        log.parent.chmod(0o750)
        return log


@pytest.fixture
def laptop(installation):
    with tempfile.TemporaryDirectory() as folder:
        yield Laptop(Path(folder), installation)


def apart():
    """Gives a command a network of its own."""
    words = [tool("unshare"), "--net", "sh", "-c", f'{tool("ip")} link set lo up; exec "$@"', "-"]
    if subprocess.run([*words, "true"], capture_output=True).returncode:
        absent("root can't make a network namespace here, as in a container")
    return words


def owners(folder):
    return {path.lstat().st_uid for path in [folder, *folder.rglob("*")]}


def rights(process):
    """Its four user ids, and the capabilities that it holds and that its children would."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    status = dict(line.split(":\t", 1) for line in lines if ":\t" in line)
    held = {int(status[name], 16) for name in ("CapEff", "CapPrm", "CapAmb")}
    return set(map(int, status["Uid"].split())), held


def loopback():
    return "--link=" + udp_link(*free_ports(2))


@pytest.mark.parametrize("sudo", [False, True], ids=["plain", "typed sudo"])
def test_a_trial_goes_from_a_card_to_a_folder_and_all_but_the_card_is_the_users(laptop, sudo):
    card = laptop.card()
    laptop.run("keygen", "network.key")
    words = ["--key=network.key", "--id=1", "--country=DE", "--wheels=../wheels"]
    said = laptop.run("provision", card, *words, sudo=sudo)
    assert len(laptop.asked()) == 1 and sudo != (f"only to read and write {card}" in said)
    assert owners(card) == {0} and "WirelessEnabled=true" in (card / SWITCH).read_text()
    assert "1" in json.loads((laptop.home / "network.owner.json").read_text())["nodes"]

    with laptop.node("--key=network.key", "--link=packet:lo", sudo=sudo) as (node, _):
        assert rights(node) == ({USER}, {NET_RAW}) and len(laptop.asked()) == 1
        laptop.run("trial", "start", "orchard", *TRIAL, sudo=sudo)
        laptop.run("pub", "a=1", sudo=sudo)
        laptop.asked()
        laptop.run("trial", "mark", "rain")
        laptop.run("trial", "stop")
        assert not laptop.asked()

    log = laptop.put_on(card)
    assert list(log.glob("*.trial-*"))
    laptop.run("trial", "collect", "--out=orchard", "--card", card.parent, sudo=sudo)
    assert len(laptop.asked()) == 1 and not list(log.glob("*.trial-*"))
    [copy], [original] = laptop.home.glob("orchard/nodes/1/log/*"), log.iterdir()
    assert copy.read_bytes() == original.read_bytes()
    assert owners(laptop.home) == {USER} and not list(laptop.roots.iterdir())

    laptop.run("provision", card, "--undo", sudo=sudo)
    assert not (card / "etc/roamcast").exists()


def test_a_node_that_root_has_from_an_earlier_release_stays_its_own(laptop):
    roots = laptop.roots / ".local/state/roamcast"
    roots.mkdir(parents=True)
    with laptop.node("--open", loopback(), sudo=True) as (node, said):
        assert rights(node)[0] == {0} and "stays root's" in said
        laptop.run("trial", "start", "orchard", *TRIAL, sudo=True)
    laptop.run("trial", "collect", "--out=orchard", sudo=True)
    assert list(roots.glob("trials/*")) and list(laptop.home.glob("orchard/nodes/0/log/*"))
    assert owners(laptop.home) == {USER} and not laptop.state.exists()

    with laptop.node("--open", loopback()):  # sudo finds the one that runs
        assert json.loads(laptop.run("status", "--json", sudo=True))["id"] == 0
        with laptop.node("--open", loopback(), sudo=True) as (_, said):
            assert "stays root's" in said


def test_a_key_of_roots_keeps_the_node_out_of_the_users_folders(laptop):
    laptop.run("keygen", "network.key", sudo=True)
    with laptop.node("--key=network.key", loopback(), sudo=True):
        laptop.run("pub", "a=1", sudo=True)
    assert not laptop.state.exists()
    named = f"--state={laptop.state}"
    with laptop.node("--key=network.key", loopback(), named, sudo=True) as (_, said):
        assert f"state in {laptop.state}" in said

    (laptop.home / "state").mkdir()
    (laptop.home / "state/log").symlink_to(laptop.roots)
    os.chown(laptop.home / "state/log", USER, USER, follow_symlinks=False)
    words = ["--key=network.key", loopback(), "--state=state"]
    assert "state/log is a link" in laptop.run("node", *words, sudo=True, status=2)
    assert not list(laptop.roots.glob("*.jsonl"))


def test_under_sudo_a_users_node_and_its_clients_still_get_roots_files_and_ports(laptop):
    token, roster = laptop.roots / "token", laptop.roots / "roster.toml"
    token.write_text("t" * 16)
    token.chmod(0o600)
    roster.write_text("[nodes]\n0 = {}\n")
    words = ["--open", "--link=" + udp_link(900, 901), "--position=nmea:/dev/not-yet-plugged-in"]
    with laptop.node(*words, sudo=True) as (node, _):
        assert rights(node) == ({USER}, {NET_BIND_SERVICE})
        [groups] = re.findall("Groups:(.*)", Path(f"/proc/{node.pid}/status").read_text())
        assert {"dialout", "uucp"} & {grp.getgrgid(int(each)).gr_name for each in groups.split()}
        words = ["gateway", "--listen=127.0.0.1:80", f"--token-file={token}"]
        with laptop.running("the gateway is at", *words, sudo=True) as (gateway, _):
            assert rights(gateway) == ({USER}, {0})
        laptop.run("export", f"--out={laptop.roots}/events.csv", sudo=True)
        laptop.run("trial", "start", "orchard", *TRIAL, f"--roster={roster}", sudo=True)
    assert owners(laptop.home) == {USER}


def test_no_link_leads_root_off_a_card_or_out_of_the_users_folder(laptop):
    with laptop.node("--open", loopback()):
        laptop.run("trial", "start", "orchard", *TRIAL)
    card = laptop.card()
    log = laptop.put_on(card)
    private = log.rename(laptop.roots / "log")
    log.symlink_to(private)
    before = sorted(laptop.roots.rglob("*"))
    said = laptop.run("trial", "collect", "--out=orchard", "--card", card, status=1)
    assert "doesn't follow the link log" in said and not (laptop.home / "orchard/nodes/1").exists()

    (laptop.home / "out").symlink_to(private)
    os.chown(laptop.home / "out", USER, USER, follow_symlinks=False)
    assert "out is a link" in laptop.run("trial", "collect", "--out=out", sudo=True, status=2)
    assert sorted(laptop.roots.rglob("*")) == before


@pytest.mark.parametrize("sudo", [False, True], ids=["plain", "typed sudo"])
def test_a_capture_is_the_users(laptop, sudo):
    laptop.run("sniff", "lo", "--duration=0.01", "--capture=air.pcap", sudo=sudo, prefix=apart())
    assert (laptop.home / "air.pcap").stat().st_uid == USER


def test_a_password_is_asked_for_only_at_a_terminal(laptop):
    card = laptop.card()
    (laptop.home / "password").touch()
    said = laptop.run("provision", card, "--undo", status=2)
    assert "a password is required" in said and "terminal" in said and not laptop.asked()
    said = laptop.run("doctor", "--link=packet:lo", "--duration=0", status=1)
    assert "only what this user may" in said and "lacks CAP_NET_RAW" in said

    keyboard, terminal = pty.openpty()
    with open(keyboard), open(terminal):
        attended = {"prefix": [tool("setsid"), "--ctty"], "stdin": terminal}
        assert "Nothing to change" in laptop.run("provision", card, "--undo", **attended)
    [command] = laptop.asked()
    assert command.startswith("-- /")


def test_sudo_is_not_asked_for_what_is_wrong_anyway(laptop):
    assert "not the root of a system" in laptop.run("provision", laptop.folder, "--open", status=2)
    assert "wlan9" in laptop.run("node", "--open", "--link=ibss:wlan9", status=2)
    assert not (laptop.home / "asked").exists()
