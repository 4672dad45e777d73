"""Rewrites the manual's tables from the code: each `<!-- generated: NAME -->` up to its
`<!-- end -->` gets what the function of that name gives. `make docs` runs this."""

import re
from collections.abc import Iterable
from pathlib import Path

from roamcast.drops import REASONS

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


def refreshed(text: str) -> str:
    return _REGION.sub(lambda region: region[1] + globals()[region[2]](), text)


if __name__ == "__main__":
    for page in DOCS.rglob("*.md"):
        page.write_text(refreshed(page.read_text()))
