import json
import socket
import subprocess

import pytest

from needs import namespaces, tool
from nodes import wait_for
from roamcast_tools.cli import main


@pytest.fixture
def trial(capsys):
    """Runs `roamcast trial` at a state folder. Gives its status, and its JSON or its message."""

    def run(state, *words):
        status = main(["trial", *map(str, words), "--state", str(state), "--json"])
        printed = capsys.readouterr()
        return status, json.loads(printed.out) if printed.out else printed.err

    return run


@pytest.fixture
def ssh_config(tmp_path):
    """Leads the host `pi` to a dropbear on loopback, whose user has a home of its own."""
    namespaces()
    home = tmp_path / "home"
    (home / ".ssh").mkdir(parents=True, mode=0o700)
    home.chmod(0o700)
    keygen = [tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", home / "key"]
    subprocess.run(keygen, check=True)
    (home / ".ssh/authorized_keys").write_text((home / "key.pub").read_text())
    (home / ".ssh/authorized_keys").chmod(0o600)
    (home / "passwd").write_text(f"pi:x:1000:1000::{home}:/bin/sh\n")
    keygen = [tool("dropbearkey"), "-t", "ed25519", "-f", home / "host"]
    subprocess.run(keygen, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    (home / "config").write_text(
        f"Host pi\nHostName 127.0.0.1\nPort {address[1]}\nUser pi\nIdentityFile {home}/key\n"
        f"IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {home}/known\n"
    )
    # Dropbear finds keys only through the user database, so it gets a private view of that.
    unshare = tool("unshare")
    script = 'mount --bind "$0" /etc/passwd && exec "$@"'
    command = [unshare, "-Urm", "sh", "-c", script, home / "passwd"]
    command += [unshare, "--map-user=1000", "--map-group=1000", tool("dropbear"), "-FEsjk"]
    command += ["-r", home / "host", "-P", home / "pid", "-p", f"127.0.0.1:{address[1]}"]

    def listening():
        assert server.poll() is None
        with socket.socket() as client:
            return client.connect_ex(address) == 0

    with subprocess.Popen(command) as server:
        try:
            wait_for(listening)
            yield home / "config"
        finally:
            server.terminate()
