"""The manual's links lead somewhere, and its generated tables say what the code does."""

import re
import subprocess
import sys
from collections import Counter
from urllib.parse import unquote

import pytest

from needs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them: a heading that comes again gets a number."""
    seen = Counter()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        name = re.sub(r"\]\(.*?\)|[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{name}-{seen[name]}" if seen[name] else name
        seen[name] += 1


def links(page):
    """Each relative link as written, with its file and its anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"\w+:", link):
            file, _, anchor = unquote(link).partition("#")
            yield link, (page.parent / file).resolve() if file else page, anchor


def broken(page):
    return [
        link
        for link, file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


def test_the_check_finds_broken_links(tmp_path):
    (tmp_path / "b.md").write_text("# `set`: it's here\n## Twice\n## Twice\n```sh\n# code\n```\n")
    good = "[a](b.md) [`b`](b.md#set-its-here) [c](b.md#twice-1) [d](https://x.example) `[e](f)`"
    (tmp_path / "a.md").write_text(f"{good} [g\nh](c.md) [i](b.md#code) ![j](#twice)")
    assert broken(tmp_path / "a.md") == ["c.md", "b.md#code", "#twice"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert broken(page) == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert set(others) - {file for _, file, _ in links(readme)} == set()


@pytest.mark.slow  # it imports the gateway and the analysis
def test_the_generated_tables_are_up_to_date():
    check = [sys.executable, "-m", "scripts.docs", "--check"]
    done = subprocess.run(check, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
