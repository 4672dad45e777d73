"""The bytes of a file that a person saved, as text."""

import codecs
import json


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
