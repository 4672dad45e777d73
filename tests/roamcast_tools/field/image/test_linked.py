"""The portable tests pass after they and the core have been through the linker."""

import ast
import subprocess

import pytest

from needs import ROOT, tool
from roamcast.stacks import LAYERS
from roamcast_tools.field import image
from roamcast_tools.field.image.contents import PACKAGES, PUBLIC, protocols
from roamcast_tools.field.image.sources import Sources

pytestmark = pytest.mark.slow

TESTS = ROOT / "tests"
PORTABLE = sorted([*TESTS.glob("roamcast/**/test_*.py"), *TESTS.glob("roamcast_runtime/test_*.py")])
# Between them they run every stack and every optional part. All the others would take a minute.
NAMES = """
    cbor parser match memory node fragments layer digest epidemic baselines tree
    repairs lstree witree dhtree driver notices telemetry carrying
"""
FILES = [path for path in PORTABLE if path.stem.removeprefix("test_") in NAMES.split()]


def every_protocol():
    for layer, package in LAYERS:
        folder = ROOT / "node/roamcast" / package
        for path in folder.rglob("*.py"):
            if "\nPROTOCOL = " in path.read_text():
                parts = [
                    p for p in path.relative_to(folder).with_suffix("").parts if p != "__init__"
                ]
                yield f"{layer}={'.'.join(parts) or 'none'}"


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    public = {module: names for module, names in PUBLIC.items() if "firmware" not in module}
    public |= protocols([*every_protocol(), "overlay=forest:TwoTrees"])
    for path in FILES:
        names = [getattr(statement, "name", "") for statement in ast.parse(path.read_text()).body]
        public[path.stem] = [name for name in names if name.startswith("test_")]
    sources = Sources(PACKAGES, [TESTS / "support", *{path.parent for path in FILES}])
    files = image.linked(sources, public)
    out = tmp_path_factory.mktemp("linked")
    image.write(out, image.compile_all(sources, files))
    return out


@pytest.mark.parametrize("name", [path.stem for path in FILES])
def test_passes_when_linked(linked, name):
    command = [tool("micropython"), "-X", "heapsize=64M", TESTS / "support/portable.py"]
    done = subprocess.run(
        [*command, linked / f"{name}.py"],
        env={"MICROPYPATH": f".frozen:{linked}"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.endswith(" 0 failed\n") and not done.returncode, done.stdout + done.stderr
