"""The wheel, installed outside the checkout and used by an ordinary user."""

import json
import shutil
import tempfile
import tomllib
import zipfile
from contextlib import ExitStack

import pytest

from installed import Installation, build_wheel
from needs import ROOT, namespaces
from nodes import free_ports, udp_link

pytestmark = pytest.mark.slow

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
def plain(wheel):
    with tempfile.TemporaryDirectory() as home:  # pytest's own folders are closed to other users
        yield Installation(home, wheel)


@pytest.fixture(scope="module")
def full(wheel):
    with tempfile.TemporaryDirectory() as home:
        installation = Installation(home, wheel)
        installation.borrow_extras()
        where = "import roamcast_tools; print(roamcast_tools.__file__)"
        assert installation.run("python", "-c", where).startswith(home)
        yield installation


def test_every_file_of_every_package_ships(wheel):
    sources = {
        str(path.relative_to(package.parent.parent))
        for package in ROOT.glob("*/roamcast*/__init__.py")
        for path in package.parent.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert "roamcast_gateway/web/page/index.html" in sources
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == sources


def test_the_plain_install_has_no_spark_and_says_how_to_get_it(plain):
    assert "No module named 'pyspark'" in plain.run("python", "-c", "import pyspark", status=1)
    assert "[lab]" in plain.run("roamcast", "analyze", "run", "--out", "report", status=2)
    assert plain.run("roamcast", "--version") == f"roamcast {PROJECT['project']['version']}\n"


def test_the_plain_install_carries_an_event_between_two_nodes(plain):
    def start(*words, ready):
        process = running.enter_context(plain.start("roamcast", *words))
        running.callback(process.terminate)
        assert any(ready in line for line in process.stdout)
        return process

    plain.run("roamcast", "keygen", "network.key")
    one, two = free_ports(2)
    with ExitStack() as running:
        for state, link in {"a": udp_link(one, two), "b": udp_link(two, one)}.items():
            start("node", "--state", state, "--key", "network.key", "--link", link, ready="is up")
        subscriber = start("sub", "--state", "b", "value > 30", ready="subscribed")
        plain.run("roamcast", "pub", "--state", "a", "--keep", "600", "value=31.5")
        assert json.loads(subscriber.stdout.readline())["attrs"] == {"value": 31.5}


@pytest.mark.parametrize("scenario", ["starter/scenario.toml", "demo"])
def test_the_plain_install_simulates_the_starter_and_a_shipped_scenario(plain, scenario):
    plain.run("roamcast", "init", "starter")
    out = plain.home / "runs" / scenario
    plain.run("roamcast", "sim", scenario, "--out", out, "--set", "duration=5")
    assert json.loads((out / "result.json").read_text())["delivered"]


def test_the_firmware_is_built_from_the_installed_sources(full):
    full.run("roamcast", "firmware", "build", "--out", "image")
    files = json.loads((full.home / "image/package.json").read_text())["urls"]
    assert files
    assert all((full.home / "image" / source).is_file() for _, source in files)


@pytest.mark.parametrize("medium", ["namespaces", "relay"])
def test_the_example_applications_own_test_passes(full, medium):
    if medium == "namespaces":
        namespaces()
    shutil.copytree(ROOT / "examples/survey", full.home / "survey", dirs_exist_ok=True)
    said = full.run("python", "-m", "pytest", "-s", "survey", f"--roamcast-medium={medium}")
    assert f"15 nodes, on the {medium} medium" in said and "1 passed" in said


def test_the_rovers_own_test_passes(full):
    shutil.copytree(ROOT / "examples/rover", full.home / "rover", dirs_exist_ok=True)
    assert "1 passed" in full.run("python", "-m", "pytest", "rover")


def test_an_ordinary_user_can_enter_a_nodes_namespace(full):
    namespaces()
    program = """if True:
        import subprocess
        from roamcast_tools.emulate import Emulation

        with Emulation(nodes=1, out="run", medium="namespaces"):
            enter = ["roamcast", "exec", "0", "--"]
            subprocess.run([*enter, "sh", "-c", "cat /proc/self/net/dev; sleep 600 &"], check=True)
    """
    # The sleep holds the output open, so this returns only if the run's end took it along.
    assert "radio0:" in full.run("python", "-c", program)
