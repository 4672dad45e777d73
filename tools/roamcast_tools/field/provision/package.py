"""Roamcast and its dependencies in one folder, for a machine other than this one."""

import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from roamcast.errors import Refused
from roamcast_host.files import refusing
from roamcast_tools.field.provision.system import Target

USUAL_TARGETS = (Target("aarch64", "3.11"), Target("aarch64", "3.13"))  # Bookworm and Trixie

_PACKAGES = ("", "_runtime", "_host", "_radio", "_firmware", "_gateway", "_tools")
_GLIBC = range(17, 37)  # Minor versions up to Bookworm's. pip doesn't imply the older ones.
_PLATFORMS = {
    "aarch64": ["manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in _GLIBC)],
    # A 32-bit card may end up in a Pi Zero, so ARMv7 won't do. piwheels builds these.
    "arm": ["linux_armv6l"],
}


def gather(target: Target, wheels: Path) -> None:
    with refusing(f"can't use {wheels} for the wheels"):
        wheels.mkdir(parents=True, exist_ok=True)
    if cause := _pip(target, ["download", f"--dest={wheels}"]):
        raise Refused(f"can't gather wheels for {target}: {cause}{_hint(target)}")


def assemble(target: Target, wheels: Path | None, out: Path) -> None:
    """With `wheels`, it uses no network."""
    install = ["install", f"--target={out}", "--no-compile"]
    if wheels is None:
        if cause := _pip(target, install):
            remedy = _hint(target) or "; without a network, use --wheels"
            raise Refused(f"can't fetch wheels for {target}: {cause}{remedy}")
    elif not wheels.is_dir():
        raise Refused(f"{wheels} is not a folder: fill one with --gather")
    elif cause := _pip(target, [*install, "--isolated", "--no-index", f"--find-links={wheels}"]):
        raise Refused(f"{wheels} lacks wheels for {target}: {cause}; fill it with --gather")
    # The scripts name this machine's Python, and their hashes would make each installation differ.
    shutil.rmtree(out / "bin", ignore_errors=True)
    for record in out.glob("*.dist-info/RECORD"):
        record.unlink()
    _copy_roamcast(out)


def requirements() -> list[str]:
    """What a node needs: no extras."""
    return [each for each in metadata.requires("roamcast") or () if "extra ==" not in each]


def _copy_roamcast(out: Path) -> None:
    """This very installation, which is pure Python. So the Pis get the version that you run."""
    for suffix in _PACKAGES:
        spec = find_spec("roamcast" + suffix)
        assert spec is not None and spec.origin is not None
        litter = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(spec.origin).parent, out / spec.name, ignore=litter)
    ours = metadata.distribution("roamcast")
    facts = out / f"roamcast-{ours.version}.dist-info"
    facts.mkdir()
    (facts / "METADATA").write_text(ours.read_text("METADATA") or "", encoding="utf-8")


def _pip(target: Target, words: list[str]) -> str | None:
    """Why it failed, if it did."""
    if find_spec("pip") is None:
        raise Refused(f"{sys.executable} has no pip: run this from a virtual environment with one")
    command = [sys.executable, "-m", "pip", *words, "--quiet", "--disable-pip-version-check"]
    command += ["--only-binary=:all:", "--implementation=cp", f"--python-version={target.python}"]
    command += [f"--platform={platform}" for platform in _PLATFORMS[target.processor]]
    # Even in isolation pip reads the machine's settings, which may name other places to look.
    offline = {"PIP_CONFIG_FILE": os.devnull} if "--no-index" in words else {}
    done = subprocess.run(
        [*command, *requirements()], env=os.environ | offline, capture_output=True, text=True
    )
    if done.returncode == 0:
        return None
    errors = re.findall(r"^ERROR: (.*)", done.stderr, re.MULTILINE)
    return str(errors[-1]) if errors else f"pip ended with status {done.returncode}"


def _hint(target: Target) -> str:
    if target.processor != "arm":
        return ""
    return "; a 32-bit system needs piwheels in PIP_EXTRA_INDEX_URL, or use the 64-bit one"
