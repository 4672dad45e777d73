"""Installs what `make demo` or `make test` lacks, and says so. Quick when nothing is missing.

It runs on the system's Python before anything is installed, so it uses only the standard library.
"""

import ctypes.util
import hashlib
import importlib.util
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PINS = ROOT / "constraints.txt"
MICROPYTHON_HOME = ROOT / ".tools" / "micropython"
MICROPYTHON = MICROPYTHON_HOME / "bin" / "micropython"
MICROPYTHON_PIN = "micropython=1.29.0"
MICROPYTHON_32 = ROOT / ".tools" / "armhf" / "micropython32"
GUEST = ROOT / ".tools" / "guest"
WHEELS = ROOT / ".tools" / "wheels"
OLDEST_MICROPYTHON = (1, 28)
OLDEST_PYTHON = (3, 11)
EXTRAS = {"demo": "lab", "test": "dev"}


class Program(NamedTuple):
    command: str  # the program, then the option that prints its version if `oldest` is given
    packages: str  # Debian packages that have it; the first that this release offers is taken
    oldest: tuple = ()
    tests_only: bool = False


PROGRAMS = [
    Program("ip", "iproute2"),
    Program("nft", "nftables"),
    Program("unshare", "util-linux"),
    Program("ps", "procps"),  # Spark's launcher calls it
    Program("java -version", "openjdk-21-jre-headless openjdk-17-jre-headless", oldest=(17,)),
    Program("busybox", "busybox-static", tests_only=True),
    Program("chromium", "chromium", tests_only=True),
    Program("cpio", "cpio", tests_only=True),
    Program("dropbear", "dropbear-bin", tests_only=True),  # an SSH server that starts no service
    Program("mosquitto", "mosquitto", tests_only=True),
    Program("mosquitto_rr", "mosquitto-clients", tests_only=True),
    Program("json_pp", "perl", tests_only=True),  # for a client that is not Python
    Program("qemu-arm", "qemu-user", tests_only=True),  # alone, it registers no binfmt handler
    Program("qemu-system-x86_64", "qemu-system-x86", tests_only=True),
    Program("ssh", "openssh-client", tests_only=True),
    Program("systemd-analyze", "systemd", tests_only=True),
    Program("tshark", "tshark", tests_only=True),
]


class Unprepared(Exception):
    """Something can't be installed here; the message says what to do."""


def say(message):
    print(f"setup: {message}", file=sys.stderr, flush=True)


def run(*command):
    words = [str(word) for word in command]
    if subprocess.run(words, cwd=ROOT, stdout=sys.stderr).returncode:
        raise Unprepared(f"this failed: {shlex.join(words)}")


def find(name):
    # nft and ip are in sbin, which is not on an ordinary user's PATH.
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))


def is_usable(name, *options, oldest=()):
    """Whether the program exists, and the first version that it prints is recent enough."""
    path = find(str(name))
    if not path or not oldest:
        return bool(path)
    done = subprocess.run([path, *options], capture_output=True, text=True)
    version = re.search(r'["v](\d+)(?:\.(\d+))?', done.stdout + done.stderr)
    return bool(version) and tuple(map(int, version.groups("0"))) >= oldest


def apt_install(choices):
    """Installs one package from each of the space-separated choices."""
    wanted = ", ".join(choice.replace(" ", " or ") for choice in choices)
    if not find("apt-get"):
        raise Unprepared(f"there is no apt-get here; install your system's {wanted}")
    if os.geteuid() and not find("sudo"):
        raise Unprepared(f"there is no sudo here; as root, install {wanted}")
    sudo = ["sudo"] if os.geteuid() else []
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    say(f"installing with {' '.join([*sudo, 'apt-get'])}: {wanted}")
    try:
        run(*apt, "update")
    except Unprepared:
        say("some package lists could not be updated; going on with the rest")
    packages = [first_offered(choice.split()) for choice in choices]
    run(*apt, "-o", "DPkg::Lock::Timeout=120", "install", "--no-install-recommends", *packages)


def first_offered(packages):
    for package in packages:
        if subprocess.run(["apt-cache", "show", package], capture_output=True).stdout:
            return package
    raise Unprepared(f"this system's apt offers no {' or '.join(packages)}")


def missing_programs(goal):
    return [
        program
        for program in PROGRAMS
        if (goal == "test" or not program.tests_only)
        and not is_usable(*program.command.split(), oldest=program.oldest)
    ]


def can_make_environments():
    # Debian keeps this part of the standard library in a package of its own.
    return importlib.util.find_spec("ensurepip") is not None


def prepare_system(goal):
    choices = [program.packages for program in missing_programs(goal)]
    if not can_make_environments():
        choices.append("python{}.{}-venv".format(*sys.version_info))
    if goal == "test" and not ctypes.util.find_library("atomic"):
        choices.append("libatomic1")  # for the Node.js that comes with Playwright
    if choices:
        apt_install(choices)
        for program in missing_programs(goal):
            name = program.command.split()[0]
            raise Unprepared(f"{name} is installed, but PATH leads to none or to an old one")


def prepare_environment(goal):
    inputs = (ROOT / "pyproject.toml").read_bytes() + PINS.read_bytes()
    digest = hashlib.sha256(inputs + f"{ROOT} {sys.version}".encode()).hexdigest()
    # What the tests need includes what the demo does.
    stamps = [VENV / f"prepared-{name}" for name in (goal, "test")]
    if any(stamp.exists() and stamp.read_text() == digest for stamp in stamps):
        return
    say(f"installing Roamcast and its '{EXTRAS[goal]}' packages into .venv (Spark is about 450 MB)")
    run(sys.executable, "-m", "venv", VENV)
    pip("install", "--editable", f".[{EXTRAS[goal]}]")
    if goal == "test":
        # The wheel's tests install it from these, so that they need no network.
        shutil.rmtree(WHEELS, ignore_errors=True)
        pip("download", "--dest", WHEELS, ".")
    stamps[0].write_text(digest)


def pip(verb, *arguments):
    quietly = [VENV / "bin" / "python", "-m", "pip", "--disable-pip-version-check", "--quiet"]
    run(*quietly, verb, "--constraint", PINS, *arguments)


def is_recent_micropython(path):
    # conda-forge's build answers --version with a commit.
    script = "import sys; print('v%d.%d' % sys.implementation.version[:2])"
    return is_usable(path, "-c", script, oldest=OLDEST_MICROPYTHON)


def micropython_from_path():
    if is_recent_micropython("micropython"):
        say(f"using {find('micropython')}")
        MICROPYTHON.parent.mkdir(parents=True)
        MICROPYTHON.symlink_to(find("micropython"))


def micropython_from_conda():
    if conda := find("micromamba") or find("mamba") or find("conda"):
        say(f"installing conda-forge's {MICROPYTHON_PIN} into .tools, with {conda}")
        options = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
        run(conda, "create", *options, "--prefix", MICROPYTHON_HOME, MICROPYTHON_PIN)


def micropython_from_rattler():
    say(f"installing conda-forge's {MICROPYTHON_PIN} into .tools, with py-rattler")
    with tempfile.TemporaryDirectory() as library:
        pip("install", "--target", library, "py-rattler")
        script = [VENV / "bin" / "python", ROOT / "scripts" / "conda_forge.py"]
        run("env", f"PYTHONPATH={library}", *script, MICROPYTHON_PIN, MICROPYTHON_HOME)


def micropython_from_apt():
    apt_install(["micropython"])
    micropython_from_path()


def prepare_micropython():
    if is_recent_micropython(MICROPYTHON):
        return
    for source in (
        micropython_from_path,
        micropython_from_conda,
        micropython_from_rattler,
        micropython_from_apt,
    ):
        shutil.rmtree(MICROPYTHON_HOME, ignore_errors=True)
        try:
            source()
        except Unprepared as error:
            say(error)
        if is_recent_micropython(MICROPYTHON):
            return
    oldest = "{}.{}".format(*OLDEST_MICROPYTHON)
    raise Unprepared(f"found no MicroPython {oldest} or later; put its Unix port on PATH")


def prepare_micropython_32():
    """Only the heap's tests need it, so the others go ahead without: those skip, or fail in CI."""
    if MICROPYTHON_32.exists() or not find("apt-get"):
        return
    say("unpacking Debian 13's 32-bit MicroPython into .tools, for measuring a board's heap")
    try:
        run(sys.executable, ROOT / "scripts" / "arm_micropython.py", MICROPYTHON_32.parent)
    except Unprepared as error:
        say(f"{error}; the heap's tests can't run")


def prepare_guest():
    # The guest runs this machine's Python, so it has to be of this machine's kind.
    if platform.machine() == "x86_64" and find("apt-get") and not (GUEST / "vmlinuz").exists():
        say("unpacking the distribution's kernel into .tools, for the radio tests' QEMU guest")
        run(sys.executable, ROOT / "scripts" / "guest_kernel.py", GUEST)


def main(goal):
    if sys.version_info < OLDEST_PYTHON:
        raise Unprepared("Python 3.11 or later is needed; name one, as in: make PYTHON=python3.11")
    prepare_system(goal)
    prepare_environment(goal)
    if goal == "test":
        prepare_micropython()
        prepare_micropython_32()
        prepare_guest()


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in EXTRAS:
        sys.exit("usage: prepare.py demo|test")
    try:
        main(sys.argv[1])
    except Unprepared as error:
        say(error)
        sys.exit(2)
