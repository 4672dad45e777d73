"""Fetches the 32-bit MicroPython on which a board's heap is measured: arm_micropython.py FOLDER.

It is Debian 13's `armhf` build, from the mirror that this machine's apt already uses, checked
against Debian's keys. Apt works on private lists and the packages are only unpacked, so this needs
no root and changes nothing in the system. FOLDER gets them, and `micropython32`, which runs the
interpreter by calling qemu-arm.
"""

import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SUITE = "trixie"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
LAUNCHER = """#!/bin/sh
exec qemu-arm -L "${0%/*}" "${0%/*}/usr/bin/micropython" "$@"
"""


def mirrors():
    """Those of this machine's sources that carry its own release, and so should carry others."""
    ours = (platform.freedesktop_os_release().get("VERSION_CODENAME"), "stable", "oldstable")
    asking = ["apt-get", "indextargets", "--no-release-info"]  # it works before the first update
    asking += ["--format", "$(RELEASE) $(COMPONENT) $(REPO_URI)"]
    sources = [
        line.split(" ", 2) for line in subprocess.check_output(asking, text=True).splitlines()
    ]
    found = [uri for release, component, uri in sources if release in ours and component == "main"]
    return list(dict.fromkeys(found))


def download(mirror, folder):
    """The interpreter's package and all that it depends on; none if the mirror fails."""
    for name in ("lists/partial", "archives/partial", "none"):
        (folder / name).mkdir(parents=True)
    (folder / "status").touch()  # as if nothing were installed
    (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror} {SUITE} main\n")
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": folder / "none",
        "Dir::Etc::Preferences": folder / "none/preferences",
        "Dir::Etc::PreferencesParts": folder / "none",
        "Dir::State": folder,
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": folder / "status",
        "Dir::Cache": folder,
        "Dir::Cache::Archives": folder / "archives",
        "APT::Architecture": "armhf",
        "APT::Architectures": "armhf",
        "APT::Default-Release": "",
        "APT::Get::AllowUnauthenticated": "false",
        "Acquire::AllowInsecureRepositories": "false",
        "Acquire::Languages": "none",
        "Acquire::Retries": 3,
        "APT::Sandbox::User": "root",  # apt's own user can't enter the folder
    }
    apt = ["apt-get", "-qq", *(f"--option={name}={value}" for name, value in settings.items())]
    fetching = ["install", "--download-only", "--no-install-recommends", "micropython"]
    if subprocess.call([*apt, "update"]) or subprocess.call([*apt, *fetching]):
        return []
    return sorted(folder.glob("archives/*.deb"))


def unpack(packages, tree):
    for package in packages:
        subprocess.check_call(["dpkg-deb", "--extract", package, tree])
    (tree / "lib").symlink_to("usr/lib")  # where the program looks for its loader
    launcher = tree / "micropython32"
    launcher.write_text(LAUNCHER)
    launcher.chmod(0o755)
    subprocess.check_call([launcher, "-c", "import asyncio, cryptolib, ffi"])


def fetch(home):
    home.parent.mkdir(parents=True, exist_ok=True)
    for mirror in mirrors():
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            if packages := download(mirror, Path(scratch)):
                unpack(packages, ready := Path(scratch, "ready"))
                shutil.rmtree(home, ignore_errors=True)
                ready.rename(home)  # last, so that an interrupted fetch leaves nothing half made
                return
    sys.exit(f"none of apt's sources has a signed micropython of Debian {SUITE} for armhf")


if __name__ == "__main__":
    try:
        fetch(Path(sys.argv[1]).resolve())
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.cmd[0]} failed with status {error.returncode}")
