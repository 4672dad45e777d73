"""scripts/prepare.py on a make-believe machine, whose programs only record how they were called."""

import importlib.util
import os
import platform
import shutil
import subprocess

import pytest

from needs import ROOT

JAVA_17 = """echo 'openjdk version "17.0.15"' >&2"""
APT_GET = """
for word; do case "$word" in
    --option=Dir::Cache=*) folder=${word##*=} ;;
    indextargets) /bin/cat "$PATH/sources" ;;
    update) /usr/bin/tee -a "$PATH/calls" < "$folder/sources.list" | /bin/grep -q good/ || exit ;;
    --download-only) : > "$folder/archives/micropython.deb" ;;
esac; done
"""


def load(script):
    spec = importlib.util.spec_from_file_location(script, ROOT / f"scripts/{script}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Machine:
    def __init__(self, folder):
        self.folder = folder

    def install(self, name, script=""):
        path = self.folder / name
        path.write_text(f'#!/bin/sh\necho "{name} $*" >> "{self.folder}/calls"\n{script}\n')
        path.chmod(0o755)

    def calls(self, name):
        lines = (self.folder / "calls").read_text().splitlines()
        return [line for line in lines if line.startswith(name)]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    for name in ("ip", "nft", "unshare", "ps", "apt-get", "sudo"):
        machine.install(name)
    machine.install("java", JAVA_17)
    machine.install("apt-cache", 'case "$2" in openjdk-21*) ;; *) echo "Package: $2" ;; esac')
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    return machine


@pytest.fixture
def prepare(machine):
    module = load("prepare")
    module.find = shutil.which  # without the real sbin
    module.can_make_environments = lambda: True
    return module


def test_a_ready_machine_is_left_alone(machine, prepare, capfd):
    prepare.prepare_system("demo")
    assert machine.calls("sudo") == []
    assert capfd.readouterr().err == ""


def test_what_is_missing_or_old_is_announced_and_installed_through_sudo(machine, prepare, capfd):
    machine.install("new-java", JAVA_17)
    machine.install("java", """echo 'openjdk version "1.8.0"' >&2""")
    (machine.folder / "nft").rename(machine.folder / "new-nft")
    machine.install("sudo", 'cd "$PATH"; /bin/cp new-java java; /bin/cp new-nft nft')
    prepare.can_make_environments = lambda: False
    prepare.prepare_system("demo")
    update, install = machine.calls("sudo")
    assert update.endswith("apt-get -qq update")
    assert " nftables openjdk-17-jre-headless python3." in install and install.endswith("-venv")
    assert "installing with sudo apt-get: nftables, openjdk" in capfd.readouterr().err


@pytest.mark.parametrize("absent", ["sudo", "apt-get"])
def test_a_machine_that_cannot_install_is_told_what_it_needs(machine, prepare, absent):
    for name in ("nft", absent):
        (machine.folder / name).unlink()
    with pytest.raises(prepare.Unprepared, match=f"no {absent} here.*nftables"):
        prepare.prepare_system("demo")


def test_the_demo_installs_no_program_that_only_tests_need(prepare):
    browser = prepare.Program("browser", "browser", tests_only=True)
    prepare.PROGRAMS.append(browser)
    assert browser in prepare.missing_programs("test")
    assert prepare.missing_programs("demo") == []


@pytest.fixture
def arm(machine, monkeypatch):
    """scripts/arm_micropython.py on Debian 12. Only the mirror named `good` has the package."""
    release = {"VERSION_CODENAME": "bookworm"}
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    machine.install("apt-get", APT_GET)
    machine.install("dpkg-deb", '/bin/mkdir -p "$3"')
    machine.install("qemu-arm")
    return load("arm_micropython")


def sources(machine, *lines):
    (machine.folder / "sources").write_text("".join(line + "\n" for line in lines))


def test_the_32_bit_interpreter_comes_signed_from_the_first_mirror_that_has_it(machine, arm):
    others = ["bookworm-security main file:/security/", "bookworm stable file:/vendor/"]
    sources(machine, *others, *["bookworm main file:/bad/"] * 2, "bookworm main file:/good/")
    home = machine.folder / "tools/armhf"
    arm.fetch(home)
    assert machine.calls("deb ") == [
        f"deb [signed-by={arm.KEYRING}] file:/{name}/ trixie main" for name in ("bad", "good")
    ]
    assert list(home.parent.iterdir()) == [home]
    subprocess.check_call([home / "micropython32", "-c", "pass"])
    assert machine.calls("qemu-arm")[-1] == f"qemu-arm -L {home} {home}/usr/bin/micropython -c pass"


@pytest.mark.parametrize(("mirror", "qemu"), [("bad", "exit 0"), ("good", "exit 1")])
def test_a_32_bit_interpreter_that_is_not_had_or_does_not_run_leaves_nothing(
    machine, arm, mirror, qemu
):
    sources(machine, f"bookworm main file:/{mirror}/")
    machine.install("qemu-arm", qemu)
    with pytest.raises((SystemExit, subprocess.CalledProcessError)):
        arm.fetch(machine.folder / "tools/armhf")
    assert list((machine.folder / "tools").iterdir()) == []


def test_the_set_up_goes_on_without_a_32_bit_interpreter(machine, prepare, capfd):
    prepare.MICROPYTHON_32 = machine.folder / "tools/armhf/micropython32"
    prepare.prepare_micropython_32()
    said = capfd.readouterr().err
    assert "none of apt's sources" in said and "the heap's tests can't run" in said
