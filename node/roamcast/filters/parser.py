"""From a filter's text to the form of `form.py`.

    condition   = term {(AND | OR) term}                      AND binds tighter
    term        = {NOT} ("(" condition ")" | predicate)
    predicate   = operand [comparison operand]
                | operand [NOT] BETWEEN operand AND operand
                | operand [NOT] IN "(" value {"," value} ")"
                | operand [NOT] LIKE text [ESCAPE text]
                | operand [NOT] CONTAINS value
                | operand IS [NOT] NULL
    operand     = name | value | "(" operand ")"

Each function takes `negated`, 1 under an odd number of NOTs, and builds the negation directly.
"""

from roamcast.errors import Malformed, Refused
from roamcast.filters.form import (
    ALL,
    ANY,
    CONTAINS,
    EQUAL,
    GREATER,
    LESS,
    LIKE,
    MISSING,
    NOT,
    check,
    join,
)
from roamcast.filters.match import truth
from roamcast.filters.scanner import Scanner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.filters.form import Filter

MAX_CHARACTERS = 4096

_COMPARISONS = {
    "=": EQUAL,
    "==": EQUAL,
    "<>": EQUAL | NOT,
    "!=": EQUAL | NOT,
    "<": LESS,
    ">=": LESS | NOT,
    ">": GREATER,
    "<=": GREATER | NOT,
}


def read(text: str) -> "Filter":
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise Refused("a filter is text of at most %d characters" % MAX_CHARACTERS)
    try:
        return check(_condition(Scanner(text)))
    except Malformed as error:
        raise Refused(str(error))
    except UnicodeError:
        raise Refused("text is not valid Unicode")


def _condition(tokens: Scanner) -> "Filter":
    enclosing = []  # one entry per open parenthesis: a board's stack has no room to recurse
    alternatives: "list[Filter]" = []
    terms: "list[Filter]" = []
    group_negated = 0
    opened = 0  # parentheses in a row, which may turn out to hold only an operand
    while True:
        negated = group_negated
        while tokens.take("not"):
            negated ^= NOT
            opened = 0
        if tokens.take("("):
            enclosing.append((alternatives, terms, group_negated))
            alternatives, terms, group_negated = [], [], negated
            opened += 1
            continue
        start = tokens.start
        subject = _operand(tokens)
        while opened and tokens.take(")"):
            alternatives, terms, group_negated = enclosing.pop()
            opened -= 1
        opened = 0
        terms.append(_predicate(tokens, subject, start, negated))
        while not tokens.take("and"):
            alternatives.append(join(ALL ^ group_negated, terms))
            terms = []
            if tokens.take("or"):
                break
            group = join(ANY ^ group_negated, alternatives)
            if not enclosing:
                tokens.expect("end", "AND, OR or the end")
                return group
            tokens.expect(")", "AND, OR or )")
            alternatives, terms, group_negated = enclosing.pop()
            terms.append(group)


def _predicate(tokens: Scanner, subject: "Any", start: int, negated: int) -> "Filter":
    """What follows the `subject`, which began at `start`."""

    def test(operator: int, values: "list[Any]") -> "Filter":
        built = _test(operator ^ negated, subject, values)
        return built or tokens.fail("expected a name, or values of one type", start)

    operator = _COMPARISONS.get(tokens.kind)
    if operator:
        tokens.advance()
        return test(operator, [_operand(tokens)])
    if tokens.take("is"):
        negated ^= tokens.take("not")
        tokens.expect("null", "NULL")
        return test(MISSING, [])
    infix_not = tokens.take("not")
    negated ^= infix_not
    if tokens.take("between"):
        low = test(LESS | NOT, [_operand(tokens)])
        tokens.expect("and", "AND")
        return join(ALL ^ negated, [low, test(GREATER | NOT, [_operand(tokens)])])
    if tokens.take("in"):
        tokens.expect("(", "(")
        values = [_value(tokens)]
        while tokens.take(","):
            values.append(_value(tokens))
        tokens.expect(")", "a comma or )")
        return test(EQUAL, values)
    if tokens.take("like"):
        return test(LIKE, _pattern(tokens))
    if tokens.take("contains"):
        return test(CONTAINS, [_value(tokens)])
    if infix_not:
        tokens.fail("expected BETWEEN, IN, LIKE or CONTAINS")
    if tokens.kind not in ("and", "or", ")", "end"):
        tokens.fail("expected a comparison, AND or OR")
    return test(EQUAL, [True])


def _test(operator: int, subject: "Any", values: "list[Any]") -> "Filter | None":
    """A test with an attribute on its left; a constant if it has none; None if that is unknown."""
    if type(subject) is list:
        return [operator] + subject + values
    if operator < CONTAINS and type(values[0]) is list:
        if operator >= LESS:
            operator ^= LESS ^ GREATER
        return [operator] + values[0] + [subject]
    outcome = truth([operator, ""] + values, {"": subject})
    return None if outcome is None else [(ALL if outcome else ANY) ^ (operator & NOT)]


def _operand(tokens: Scanner) -> "Any":
    """A value, or [name]."""
    opened = 0
    while tokens.take("("):
        opened += 1
    if tokens.kind == "null":
        tokens.fail("write IS NULL or IS NOT NULL")
    if tokens.kind == "value":
        operand = _value(tokens)
    else:
        operand = [tokens.expect("name", "a name or a value")]
    for _ in range(opened):
        tokens.expect(")", ")")
    return operand


def _value(tokens: Scanner) -> "Any":
    return tokens.expect("value", "a number, quoted text, TRUE or FALSE")


def _text(tokens: Scanner) -> str:
    if type(tokens.value) is not str:
        tokens.fail("expected quoted text")
    return str(tokens.expect("value", "quoted text"))


def _pattern(tokens: Scanner) -> "list[Any]":
    start = tokens.start
    pattern = _text(tokens)
    escape = None
    if tokens.take("escape"):
        escape_start = tokens.start
        escape = _text(tokens)
        if len(escape) != 1:
            tokens.fail("expected one character", escape_start)
    pieces: "list[Any]" = []
    escaped = False
    for character in pattern:
        if character == escape and not escaped:
            escaped = True
            continue
        if character in "%_" and not escaped:
            pieces.append("%_".index(character))
        elif pieces and type(pieces[-1]) is str:
            pieces[-1] += character
        else:
            pieces.append(character)
        escaped = False
    if escaped:
        tokens.fail("the pattern ends in its escape character", start)
    return pieces
