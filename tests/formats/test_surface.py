"""Versions, Python names and spellings: as released, as documented, and as the code has them."""

import ast
import json
import re
import textwrap
from importlib import import_module

import pytest

import samples
from needs import ROOT
from samples import every_release

from . import public
from .spellings import spellings
from .versions import RELEASE, versions


def test_this_release_has_samples_of_every_format_in_its_present_version():
    path = samples.FOLDER / RELEASE / "surface/versions.json"
    assert path.exists(), "a new release needs samples: run python -m tests.formats"
    advice = "raise the version in pyproject.toml, and run python -m tests.formats"
    assert json.loads(path.read_text()) == versions(), advice


@pytest.mark.parametrize("module", public.IMPORTED)
def test_a_module_exports_its_public_names_and_no_other(module):
    # The core's modules may go without `__all__`, since a board pays for every string.
    exported = getattr(import_module(module), "__all__", None)
    if exported or not module.startswith("roamcast."):
        assert set(exported) == set(public.IMPORTED[module])


def test_docs_examples_and_starter_files_import_only_public_names():
    programs = {}
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
        programs |= {f"{page.name}, block {n}": block for n, block in enumerate(blocks, 1)}
    for folder in ("examples", "tools/roamcast_tools/cli/starter/files"):
        programs |= {path.name: path.read_text() for path in (ROOT / folder).rglob("*.py")}
    imported = set()
    for place, program in programs.items():
        for node in ast.walk(ast.parse(textwrap.dedent(program), place)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None)
                imported |= {(place, module or each.name, each.name) for each in node.names}
    ours = [each for each in sorted(imported) if each[1].startswith("roamcast")]
    assert ours
    assert [each for each in ours if each[2] not in public.IMPORTED.get(each[1], ())] == []


@every_release
def test_python_names_take_the_arguments_that_they_took(release):
    now = public.describe()
    released = json.loads((release / "surface/python.json").read_text())
    broken = {
        name: (old, now.get(name))
        for name, old in released.items()
        if not public.serves(old, now.get(name, "gone"))
    }
    assert broken == {}


@pytest.mark.parametrize(
    ("new", "serves"),
    [
        ("def(a, b=1, c=2)", True),
        ("def(a, b=1, *, c=2)", True),
        ("def(a, b=1, *, c)", False),
        ("def(a, b=10)", False),
        ("def(a, c=2, b=1)", False),
        ("def(a)", False),
        ("async def(a, b=1)", False),
    ],
)
def test_a_signature_may_only_gain_optional_parameters(new, serves):
    assert public.serves("def(a, b=1)", new) == serves


@pytest.mark.slow  # it imports every command
@every_release
def test_commands_flags_routes_and_keys_are_spelled_as_they_were(release):
    released = (release / "surface/spellings.txt").read_text().splitlines()
    assert sorted(set(released) - set(spellings())) == []
