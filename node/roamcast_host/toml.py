"""TOML as people write it: a mistake is refused with its line and its cause."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast_host.files import read_text, refuse_newer
from roamcast_host.text import decode

_SHOWN_CHARACTERS = 60
# What web pages and word processors put in: odd spaces, curly quotes, dashes and the minus sign.
_LOOKALIKE = re.compile("[\xa0\xad\u2000-\u201f\u2028-\u202f\u205f\u2060\u2212\u3000\ufeff]")


def read_toml(
    path: Path, what: str, version: int, decode: Callable[[bytes], str] = decode
) -> dict[str, Any]:
    """A file's settings, less the key `version`. A file without that key is of version 1."""
    settings = parse_toml(read_text(path, what, decode), str(path))
    found = settings.pop("version", 1)
    refuse_newer(path, found, version)
    if type(found) is not int or found < 1:
        raise Refused(f"{path}: version must be {version}, not {found!r}")
    return settings


def parse_toml(text: str, name: str) -> dict[str, Any]:
    import tomllib  # only here: most nodes of an emulation start without a file

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        found = re.fullmatch(r"(.*) \(at line (\d+), column (\d+)\)", str(error))
        if not found:
            raise Refused(f"{name}: not valid TOML: {error}") from None
        line = text.split("\n")[int(found[2]) - 1]
        shown = line.strip(" \t")[:_SHOWN_CHARACTERS]
        cause = f"{found[1]} in {shown!r}{_hint(line, int(found[3]) - 1)}"
        raise Refused(f"{name}, line {found[2]}: not valid TOML: {cause}") from None


def _hint(line: str, column: int) -> str:
    from unicodedata import name

    if found := _LOOKALIKE.match(line, column):
        return f"; column {column + 1} holds a {name(found[0]).lower()}: retype or delete it"
    return "; decimals take a point" if re.search(r"=\s*\d+,\d", line) else ""
