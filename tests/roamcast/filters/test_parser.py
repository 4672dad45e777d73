from portable import raises
from roamcast.errors import Refused
from roamcast.filters import matches, parse
from roamcast.filters.form import EVERYTHING, MAX_DEPTH
from roamcast.wire import cbor

# The text before the caret, the text from it on, and part of the message.
MISTAKES = [
    ("", "", "expected a name or a value"),
    ("value > ", "", "expected a name or a value"),
    ("a = 1 AND ", "OR b", "expected a name or a value"),
    ("a = 1 ", "b = 2", "expected AND, OR or the end"),
    ("(a = 1", "", "expected AND, OR or )"),
    ("a = 1", ")", "expected AND, OR or the end"),
    ("kind ", "'temp'", "expected a comparison"),
    ("é = ", "'temp", "never closed"),
    ("a = 1 ", "&& b", "unexpected character"),
    ("a = ", "\u2018temp\u2019", "unexpected character"),
    ("a", "\u00a0= 1", "unexpected character: a no-break space"),
    ("a ", "+ 2 = 5", "there is no arithmetic"),
    ("a", "-2 = 5", "there is no arithmetic"),
    ("(a) ", "* 2 = 6", "there is no arithmetic"),
    ("a = 6", "/2", "there is no arithmetic"),
    ("a ", "% 2 = 0", "there is no arithmetic"),
    ("a > ", "-b", "there is no arithmetic"),
    ("wind", "-speed > 3", "a name in backquotes"),
    ("(NOT a) ", "= 1", "expected AND, OR or the end"),
    ("a = (1", "", "expected )"),
    ("a = ", "NULL", "IS NULL"),
    ("a IS ", "3", "expected NULL"),
    ("a NOT ", "= 3", "expected BETWEEN, IN, LIKE or CONTAINS"),
    ("a IN (", ")", "expected a number"),
    ("a IN (1 ", "2)", "expected a comma or )"),
    ("tags CONTAINS ", "red", "quoted text"),
    ("a BETWEEN 1 ", "OR 2", "expected AND"),
    ("a LIKE ", "3", "expected quoted text"),
    ("a LIKE 'x' ESCAPE ", "'!!'", "one character"),
    ("a LIKE ", "'x!' ESCAPE '!'", "ends in its escape"),
    ("a AND ", "1 = 'x'", "values of one type"),
    ("", "5", "expected a name"),
]


def alternating(depth):
    text = "z"
    for level in range(depth):
        text = "a%d %s (%s)" % (level, "AND" if level % 2 else "OR", text)
    return text


def test_a_mistake_gets_a_caret_at_its_place():
    for before, after, problem in MISTAKES:
        with raises(Refused, problem) as caught:
            parse(before + after)
        first, source, caret = str(caught.value).split("\n")
        assert "at character %d:" % (len(before) + 1) in first, first
        assert source == "  " + before + after
        assert caret == "  " + " " * len(before) + "^"


def test_a_long_filter_is_shown_around_its_mistake_on_one_line():
    with raises(Refused, "at character 1001") as caught:
        parse("a = 1\tOR\r\n" * 100 + "?\x1b" + " OR b" * 100)
    _, source, caret = str(caught.value).split("\n")
    assert len(source) <= 80 and source[len(caret) - 1 :].startswith("?  OR b")


def test_numbers_are_sql_numbers():
    for text, value in (("-7", -7), ("+007", 7), ("1.", 1.0), (".5", 0.5), ("-25E-1", -2.5)):
        number = parse("a=" + text)[2]
        assert number == value and type(number) is type(value)
    for text in ("1e", "1e+", ".", "-", "1.2.3", "0x10", "1_0", "-inf", "3kg", str(1 << 63)):
        with raises(Refused, "character 3: expected a float or a 64-bit integer"):
            parse("a=" + text)


def test_spellings_of_one_filter_parse_alike():
    for one, other in (
        ("a = 'x' AND NOT b <> 1", 'a=="x" aNd nOt b!=1'),
        ("a = 'it''s'", 'a = "it\'s"'),
        ("30 < a AND 5 >= b", "a > 30 AND b <= 5"),
        ("a OR b AND c", "a OR (b AND c)"),
        ("NOT a AND b", "(NOT a) AND b"),
        ("NOT (a < 1 OR b)", "a >= 1 AND b <> TRUE"),
        ("a NOT IN (1, 2)", "a <> 1 AND a <> 2"),
        ("a NOT BETWEEN 1 AND 2", "a < 1 OR a > 2"),
        ("a AND TRUE AND 1 < 2", "`a`"),
    ):
        assert parse(one) == parse(other), one
    assert parse("true") == EVERYTHING


def test_any_name_can_be_written():
    assert matches(
        parse("gps.fix AND größe AND `in` AND `a-``b`"),
        {"gps.fix": True, "größe": True, "in": True, "a-`b": True},
    )
    assert not matches(parse("Kind = 'a'"), {"kind": "a"})


def test_tests_of_one_attribute_name_it_once():
    filter = parse(" OR ".join("patterns CONTAINS %d" % n for n in (3, 17, 5, 8, 13, 21, 2)))
    assert cbor.encode(filter) == b"\x89\x08\x68patterns\x03\x11\x05\x08\x0d\x15\x02"


def test_chains_and_spare_parentheses_add_no_depth():
    assert len(parse(" AND ".join("a%d" % n for n in range(100)))) == 101
    assert parse("(" * 1000 + "NOT " * 500 + "a" + ")" * 1000) == parse("a")


def test_each_limit_is_exact_and_named():
    assert matches(parse(alternating(MAX_DEPTH)), {"a11": True, "a10": True})
    assert len(cbor.encode(parse("a = '%s'" % ("x" * 1017)))) == 1024
    assert parse("a" + " " * 4095) == parse("a")
    for text, limit in (
        (alternating(MAX_DEPTH + 1), "more than 12 deep"),
        (alternating(300), "more than 12 deep"),
        ("a = '%s'" % ("x" * 1018), "more than 1024 bytes"),
        ("a" + " " * 4096, "4096 characters"),
        (None, "is text"),
        ("a = '%s'" % chr(0xDC80), "Unicode"),
    ):
        with raises(Refused, limit):
            parse(text)


def test_an_operand_may_stand_in_parentheses_and_an_integer_end_in_l():
    for text, plain in (
        ("(a) = 1", "a = 1"),
        ("((a)) = ((-1))", "a = -1"),
        ("b OR NOT (a) IN (1, 2) AND c", "b OR NOT a IN (1, 2) AND c"),
        ("NOT ((a) < 1 OR (b)) AND c", "a >= 1 AND NOT b AND c"),
        ("a BETWEEN -1L AND 123l", "a BETWEEN -1 AND 123"),
    ):
        assert parse(text) == parse(plain), text
