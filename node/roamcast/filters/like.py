"""Whether text fits the pattern of a LIKE test."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.filters.form import Filter

# `%` and `_` in a pattern's UTF-8, as two bytes that no text has.
_RUN = b"\xfe"
_ONE = b"\xff"
_WILDCARDS = (_RUN, _ONE)


def like(text: str, test: "Filter") -> bool:
    """Never goes back in the text. It works on UTF-8, as MicroPython indexes text slowly."""
    data = text.encode()
    pattern = b"".join([p.encode() if type(p) is str else _WILDCARDS[p] for p in test[2:]])
    if _ONE in pattern:
        return _shift_and(data, pattern)
    literals = pattern.split(_RUN)
    if len(literals) == 1:
        return data == pattern
    if not (data.startswith(literals[0]) and data.endswith(literals[-1])):
        return False
    at = len(literals[0])
    for literal in literals[1:-1]:  # the first place that fits leaves the most for the others
        at = data.find(literal, at)
        if at < 0:
            return False
        at += len(literal)
    return at + len(literals[-1]) <= len(data)


def _shift_and(data: bytes, pattern: bytes) -> bool:
    """Tries every alignment at once: bit n of `fits` says that the pattern's first n steps fit.

    A step is a byte or a `_`. The steps that take a byte are filed under each half of it, so that
    no pattern needs more than 32 masks.
    """
    low, high = [0] * 16, [0] * 16
    runs = ones = 0
    step = 1
    for byte in pattern:
        if byte == _RUN[0]:
            runs |= step
            continue
        step <<= 1
        if byte == _ONE[0]:
            ones |= step
        else:
            low[byte & 15] |= step
            high[byte >> 4] |= step
    fits = 1
    for byte in data:
        takes = low[byte & 15] & high[byte >> 4]
        if byte & 0xC0 == 0x80:  # the rest of a character, which a `_` has already taken
            fits = (fits << 1 & takes) | (fits & (runs | ones))
        else:
            fits = (fits << 1 & (takes | ones)) | (fits & runs)
        if not fits or fits & runs & step:
            break
    return bool(fits & step)
