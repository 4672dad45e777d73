"""The name under which a received file is stored. The sender's can't be trusted.

Names are scanned as bytes, since a board keeps for ever each character that it takes from a string.
"""

from roamcast_runtime.files.terms import LONGEST_NAME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# In UTF-8, the controls, line separators and marks that reverse the direction of text: their first
# bytes, and the range of their last.
_UNSAFE = (
    (b"", 0, 0x1F),
    (b"", 0x7F, 0x7F),
    (b"\xc2", 0x80, 0x9F),
    (b"\xe2\x80", 0x8E, 0x8F),
    (b"\xe2\x80", 0xA8, 0xAE),
    (b"\xe2\x81", 0xA6, 0xA9),
)
_LONGEST_SUFFIX = 16


def safe_name(name: str) -> str:
    """With no folder and nothing that a terminal obeys, and neither hidden nor like an option."""
    raw = name.encode().replace(b"\\", b"/").rstrip(b"/").split(b"/")[-1] or b"file"
    for start, low, high in _UNSAFE:
        for last in range(low, high + 1):
            raw = raw.replace(start + bytes((last,)), b"_")
    if raw[:1] in b".-":
        raw = b"_" + raw[1:]
    return _numbered(raw, 0)


def _numbered(raw: bytes, number: int) -> str:
    dot = raw.find(b".", max(len(raw) - _LONGEST_SUFFIX, 0))
    stem, suffix = (raw[:dot], raw[dot:]) if dot > 0 else (raw, b"")
    suffix = (("-%d" % number).encode() if number else b"") + suffix
    end = LONGEST_NAME - len(suffix)
    while end < len(stem) and stem[end] & 0xC0 == 0x80:  # inside a character
        end -= 1
    return (stem[:end] + suffix).decode()


def place(
    name: str, exists: "Callable[[str], bool]", is_same: "Callable[[str], bool]"
) -> tuple[str, bool]:
    """The first free one of `a.txt`, `a-1.txt`... and False; or one that has this content and True.

    Only the first and the last are compared: a sensor may have sent thousands under one name.
    """
    raw, number = safe_name(name).encode(), 0
    while exists(_numbered(raw, number)):
        number += 1
    for taken in sorted({0, number - 1}) if number else ():
        if is_same(_numbered(raw, taken)):
            return _numbered(raw, taken), True
    return _numbered(raw, number), False
