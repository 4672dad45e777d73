"""A filter's text as tokens, and errors that point into it.

It reads UTF-8 bytes: MicroPython indexes text slowly, and its `isalpha` knows only ASCII.
"""

from roamcast.errors import Refused
from roamcast.wire.attrs import is_scalar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_KEYWORDS = b"and between contains escape false in is like not null or true".split()


class Scanner:
    """The current token has a `kind`: "name", "value", "end", or its own text in lower case."""

    def __init__(self, text: str) -> None:
        self._source = text.encode()
        self._end = 0
        self.kind = ""
        self.value: "Any" = None
        self.advance()

    def take(self, kind: str) -> bool:
        """Passes the current token if it is of this kind."""
        found = self.kind == kind
        if found:
            self.advance()
        return found

    def expect(self, kind: str, wanted: str) -> "Any":
        """Passes the current token, which must be of this kind, and returns its value."""
        value = self.value
        if not self.take(kind):
            self.fail("expected " + wanted)
        return value

    def fail(self, problem: str, at: int = -1) -> "NoReturn":
        """Refuses the filter, with a caret under the current token or at an earlier `start`."""
        at = self.start if at < 0 else at
        # Controls become spaces, so that the caret lines up and a terminal obeys none of them.
        line = bytes([32 if byte < 32 or byte == 127 else byte for byte in self._source])
        before, after = line[:at].decode(), line[at:].decode()
        shown = before[-50:]
        raise Refused(
            "bad filter at character %d: %s\n  %s%s\n  %s^"
            % (len(before) + 1, problem, shown, after[:26], " " * len(shown))
        )

    def advance(self) -> None:
        source = self._source
        at = self._end
        while source[at : at + 1].isspace():
            at += 1
        self.start = at
        self._end = at + 1
        first = source[at : at + 1]
        if not first:
            self.kind = "end"
        elif first in b"'\"`":
            self._quoted(first)
        elif first in b"+-*/%^" and self.kind in ("name", "value", ")"):
            self.fail("there is no arithmetic; put text in quotes, or a name in backquotes")
        elif first in b"+-.0123456789":
            self._number()
        elif _in_word(first):
            self._word()
        elif first in b"(),<=>!":
            if source[at : at + 2] in (b"<=", b">=", b"<>", b"==", b"!="):
                self._end += 1
            self.kind = source[at : self._end].decode()
        elif source.startswith(b"\xc2\xa0", at):
            self.fail("unexpected character: a no-break space")
        else:
            self.fail("unexpected character")

    def _quoted(self, quote: bytes) -> None:
        while True:
            self._end = self._source.find(quote, self._end) + 1
            if not self._end:
                self.fail("this quote is never closed")
            if not self._source.startswith(quote, self._end):
                break
            self._end += 1
        self.kind = "name" if quote == b"`" else "value"
        self.value = self._source[self.start + 1 : self._end - 1].replace(quote * 2, quote).decode()

    def _number(self) -> None:
        word = self._rest()
        if word[-1] in "eE":  # the exponent's sign comes next
            self._end += 1
            word = self._rest()
        self.kind = "value"
        if word[-1] in "lL" and word[:-1].lstrip("+-").isdigit():  # Java's long, as JMS allows
            word = word[:-1]
        try:
            self.value = int(word) if word.lstrip("+-").isdigit() else float(word)
        except ValueError:
            self.value = None
        # Python reads more than SQL does: 1_000, -inf, and on a board a lone point.
        spelled = word.strip("+-.") and not word.lower().strip("+-.e0123456789") and "_" not in word
        if not (spelled and is_scalar(self.value)):
            negates = word[0] in "+-" and not word[1:].lstrip(".")[:1].isdigit()
            hint = "; there is no arithmetic" if negates else ""
            self.fail("expected a float or a 64-bit integer" + hint)

    def _word(self) -> None:
        self.value = self._rest()
        folded = self.value.encode().lower()
        self.kind = folded.decode() if folded in _KEYWORDS else "name"
        if self.kind in ("true", "false"):
            self.kind, self.value = "value", self.kind == "true"

    def _rest(self) -> str:
        """Runs on to the end of a word, and returns the token so far."""
        while _in_word(self._source[self._end : self._end + 1]):
            self._end += 1
        return self._source[self.start : self._end].decode()


def _in_word(byte: bytes) -> bool:
    if byte >= b"\x80":
        # These lead what word processors put in: no-break spaces, curly quotes, signs such as ≥,
        # and full-width forms. Read as names, they would make a filter that never matches.
        return byte not in b"\xc2\xe2\xef"
    return bool(byte) and (byte.isalpha() or byte in b"_$.0123456789")
