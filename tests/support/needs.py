"""What a test needs from the machine. Where it is absent the test skips, or fails if CI is set."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def absent(reason):
    """Ends a test that can't run here. In CI that is a failure, so that nothing goes untested."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def shared_data(relative):
    """The path of a public trace, under $ROAMCAST_DATA or else ../shared/data."""
    path = Path(os.environ.get("ROAMCAST_DATA", ROOT.parent / "shared" / "data")) / relative
    if not path.exists():
        absent(f"{path} is missing; set ROAMCAST_DATA to the folder of public traces")
    return path


def tool(name):
    """The path of a program, as text. Those that `make test` installed come first."""
    folders = [ROOT / ".venv/bin", ROOT / ".tools/micropython/bin", ROOT / ".tools/armhf"]
    folders += [*os.get_exec_path(), "/usr/sbin", "/sbin"]  # nft and ip are off a user's PATH
    path = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if path is None:
        absent(f"{name} is not installed; `make setup` installs it")
    return path


def namespaces():
    """Requires that this user can make a network namespace with a bridge and nftables in it."""
    if refusal := _namespace_refusal(tool("unshare"), tool("ip"), tool("nft")):
        absent(f"network namespaces are not available: {refusal}")


@functools.cache
def _namespace_refusal(unshare, ip, nft):
    script = '"$0" link add probe type bridge && "$1" add table bridge probe'
    command = [unshare, "--user", "--map-root-user", "--net", "sh", "-c", script, ip, nft]
    probe = subprocess.run(command, capture_output=True, text=True, timeout=30)
    return probe.returncode and (probe.stderr.strip() or f"exit status {probe.returncode}")
