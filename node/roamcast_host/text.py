"""People's text: how a file's bytes become it, and which of it is safe to show."""

import json
import re
from unicodedata import category

# With the line separators, the marks that reverse the direction of what follows, and surrogates.
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Latin-1 is for noise on a serial line, as Windows-1252 leaves five bytes undefined.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 with its byte-order mark, or Windows-1252. Every line ends in a line feed."""
    from charset_normalizer import from_bytes  # only here: it would add 2 MB to every node

    # With no sample to score, the first encoding that fits wins. Scores misjudge "20°C" in UTF-8.
    found = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    return _with_line_feeds(str(found[0]))


def decode_unicode(data: bytes) -> str:
    """For the files that a node starts from, whose formats are Unicode: UTF-8, or UTF-16."""
    return _with_line_feeds(data.decode(json.detect_encoding(data), "replace"))


def _with_line_feeds(text: str) -> str:
    # Old Windows editors end a file with Ctrl-Z.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def is_plain(text: str) -> bool:
    """Whether there is something to see, and nothing that a terminal or a page would obey."""
    seen = any(category(each) not in ("Zs", "Cf") for each in text)
    return seen and not CONTROL.search(text)
