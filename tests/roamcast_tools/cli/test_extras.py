"""An installation that lacks an extra."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from types import SimpleNamespace

import pytest

from needs import ROOT
from roamcast_tools.cli._table import COMMANDS
from roamcast_tools.common import extras

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
BROUGHT_ALONG = {"py4j": "pyspark", "starlette": "fastapi"}
HIDING = """
import sys

class Hiding:
    def find_spec(self, name, *_):
        if name in {hidden}:
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Hiding())
"""


def requirements(extra):
    for requirement in EXTRAS[extra] if extra else ():
        if included := re.fullmatch(r"roamcast\[(.*)\]", requirement):
            for each in included[1].split(","):
                yield from requirements(each.strip())
        else:
            yield re.match(r"[\w-]+", requirement)[0].replace("-", "_")


@pytest.fixture(scope="module")
def modules():
    """Those that each extra installs, of the ones that the advice knows."""
    packages = packages_distributions()
    known = {
        module: packages[BROUGHT_ALONG.get(module, module)][0].lower().replace("-", "_")
        for listed in extras.MODULES.values()
        for module in listed
    }
    assert set(known.values()) == set(requirements("all"))
    return {
        extra: {module for module, package in known.items() if package in requirements(extra)}
        for extra in (None, *EXTRAS)
    }


def python(script, hidden, *words, **options):
    command = [sys.executable, "-c", HIDING.format(hidden=sorted(hidden)) + script, *words]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.slow
@pytest.mark.parametrize("extra", [None, *extras.MODULES])
def test_an_extra_is_enough_for_its_commands(extra, modules):
    assert set(extras.MODULES.get(extra, ())) <= modules[extra]
    names = [name for name, command in COMMANDS.items() if command.extra == extra]
    script = f"from roamcast_tools.cli._table import load\nfor name in {names}: load(name)"
    done = python(script, modules["all"] - modules[extra])
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_without_it_a_command_names_its_extra_and_still_has_help(modules):
    needy = {name: command.extra for name, command in COMMANDS.items() if command.extra}
    script = f"""from roamcast_tools.cli import main
for name in {list(needy)}: assert (main([name]), main([name, "--help"])) == (2, 0), name"""
    done = python(script, modules["all"])
    assert done.returncode == 0, done.stderr
    advised = re.findall(r"^roamcast (\w+): \w+ is missing.*install .*\[(\w+)\]", done.stderr, re.M)
    assert dict(advised) == needy
    assert done.stdout.count("Examples:") == done.stdout.count("pip install") == len(needy)


@pytest.mark.slow
def test_without_extras_other_tests_run_and_the_fixture_says_what_it_needs(modules, tmp_path):
    (tmp_path / "test_theirs.py").write_text(
        "import sys\n"
        "def test_plain():\n"
        "    loaded = {name for name in sys.modules if name.startswith('roamcast')}\n"
        "    assert loaded == {'roamcast_tools', 'roamcast_tools.pytest_plugin'}\n"
        "def test_network(roamcast_network): pass\n"
    )
    script = "import pytest; pytest.main(['-W', 'error', '-p', 'roamcast_tools.pytest_plugin'])"
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    printed = python(script, modules["all"], cwd=tmp_path, env=alone).stdout
    assert "1 passed, 1 error" in printed
    assert "psutil is missing, and comes with the `emulator` extra" in printed


def test_a_module_that_no_extra_has_is_a_fault_and_not_advice():
    error = ModuleNotFoundError(name="roamcast_tools.sparkles")
    assert extras.explain(error, "lab") is error
    assert "`gateway` extra" in str(extras.explain(ModuleNotFoundError(name="pyarrow.parquet")))


@pytest.mark.parametrize(
    ("origin", "words"),
    [
        ({"url": "file://{}/my%20copy"}, ["{}/my copy[lab]"]),
        ({"url": "file://{}", "dir_info": {"editable": True}}, ["-e", "{}[lab]"]),
        (
            {"url": "file://{}", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            ["roamcast[lab] @ git+file://localhost{}@abc"],
        ),
        ({"url": "https://example.org/r.whl"}, ["roamcast[lab] @ https://example.org/r.whl"]),
        ({"url": "file://{}/removed.whl"}, [".[lab]"]),
        (None, [".[lab]"]),
    ],
)
def test_the_advice_installs_from_where_this_copy_came(origin, words, tmp_path, monkeypatch):
    (tmp_path / "my copy").mkdir()
    text = origin and json.dumps(origin | {"url": origin["url"].format(tmp_path)})
    monkeypatch.setattr(extras, "distribution", lambda _: SimpleNamespace(read_text=lambda _: text))
    command = shlex.split(str(extras.missing("pyspark", "lab")).partition("run ")[2])
    assert command[:4] == [sys.executable, "-m", "pip", "install"]
    assert command[4:] == [word.format(tmp_path) for word in words]
