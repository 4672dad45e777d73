"""Rewrites the manual's tables from the code: each `<!-- generated: NAME -->` up to its
`<!-- end -->` gets what the function of that name gives. `make docs` runs this.

With `--check` it changes nothing, and fails with the names of the pages that are out of date.
"""

import json
import pkgutil
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from tests.formats import public, versions

from roamcast.drops import REASONS, WHEN_FULL
from roamcast.records import RECORDS
from roamcast.stacks import LAYERS, STACKS
from roamcast_tools.analysis.schemas import ROWS, SCHEMAS, labels
from roamcast_tools.cli._table import COMMANDS

DOCS = Path(__file__).resolve().parents[1] / "docs"
_REGION = re.compile(r"(<!-- generated: (\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL)


def _table(heads: str, rows: Iterable[Iterable[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |\n" for row in (heads.split(", "), *rows)]
    lines.insert(1, "|---" * len(heads.split(", ")) + "|\n")
    return "".join(lines)


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def drops() -> str:
    return _table("Reason, Meaning", ((_code(k.split()), why) for k, why in REASONS.items()))


def full_tables() -> str:
    rows = [(f"`{name}`", *words) for name, words in WHEN_FULL.items()]
    return _table("Table, What follows, What to do", rows)


def records() -> str:
    rows = [(f"`{kind}`", _code(fields), when) for kind, (fields, when) in RECORDS.items()]
    return _table("`type`, Fields, Written when", rows)


def tables() -> str:
    made = [name for name in SCHEMAS if name not in ("records", "truth")]
    rows = ((f"`{name}`", ROWS[name], _code(SCHEMAS[name] | labels(name))) for name in made)
    return _table("Table, Row, Columns", rows)


def commands() -> str:
    rows = [
        (f"`{name}`", summary[0].upper() + summary[1:] + (f" (`{extra}`)" if extra else ""))
        for name, (summary, extra) in COMMANDS.items()
    ]
    return _table("Command, Use it to (with this extra)", rows)


def stacks() -> str:
    rows = [(f"`{name}`", _code(row[k] for k, _ in LAYERS)) for name, row in STACKS.items()]
    return _table("Stack, Overlay / router / recovery", rows)


def options() -> str:
    """Each option once, in a row with the others that the same protocols have."""
    owners, rows = defaultdict(list), defaultdict(list)
    for _, layer in LAYERS:
        package = import_module(f"roamcast.{layer}")
        for _, module, _ in pkgutil.walk_packages(package.__path__, f"roamcast.{layer}."):
            if protocol := getattr(import_module(module), "PROTOCOL", None):
                for option, (default, *_) in protocol.options.items():
                    setting = f"{option}={json.dumps(default)}".replace('"', "")
                    owners[setting].append(module.split(".", 2)[2].replace("_", "-"))
    for setting, protocols in owners.items():
        rows[_code(protocols)].append(setting)
    return _table("Protocols, Options and defaults", ((k, _code(v)) for k, v in rows.items()))


def formats() -> str:
    rows = [(name, number, versions.PLACES[name]) for name, number in versions.versions().items()]
    return _table("Format, Version, Where it is; where its version is", rows)


def public_names() -> str:
    def entry(name: str, members: str) -> str:
        listed = _code(each for each in members.split() if each != "__init__")
        return f"`{name}` ({listed})" if listed else f"`{name}`"

    rows = [(f"`{k}`", ", ".join(map(entry, v, v.values()))) for k, v in public.IMPORTED.items()]
    return _table("Module, Names (and members)", rows)


def handed() -> str:
    return _table("Object, Members", ((k, _code(v.split())) for k, (_, v) in public.HANDED.items()))


def refreshed(text: str) -> str:
    return _REGION.sub(lambda region: region[1] + globals()[region[2]](), text)


if __name__ == "__main__":
    pages = {page: refreshed(page.read_text("utf-8")) for page in DOCS.rglob("*.md")}
    stale = [page for page, text in pages.items() if text != page.read_text("utf-8")]
    if stale and "--check" in sys.argv:
        sys.exit(f"run `make docs` to update {', '.join(page.name for page in stale)}")
    for page in stale:
        page.write_text(pages[page], "utf-8")
