"""People's text: how a file's bytes become it, and which of it is safe to show."""

import codecs
import json
import re
from unicodedata import category

# With the line separators, the marks that reverse the direction of what follows, and surrogates.
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start :].decode("cp1252", "replace"), len(error.object)


codecs.register_error("windows-1252", _as_windows_1252)


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 with its byte-order mark, or Windows-1252. Every line ends in a line feed."""
    # Given three bytes, `json` goes by the mark alone: a serial capture may well start with NUL.
    text = data.decode(json.detect_encoding(data[:3]), "windows-1252")
    # Old Windows editors end a file with Ctrl-Z.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def is_plain(text: str) -> bool:
    """Whether there is something to see, and nothing that a terminal or a page would obey."""
    seen = any(category(each) not in ("Zs", "Cf") for each in text)
    return seen and not CONTROL.search(text)
