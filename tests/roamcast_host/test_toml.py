"""Every TOML file is read the same way."""

import pytest

from roamcast.errors import Refused
from roamcast_host import config, roster
from roamcast_tools.scenario import load

READERS = [lambda path: config.load(path, {}, {}), roster.read, load]


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a =\xa010", "column 4 holds a no-break space"),
        ("a\xa0= 10", "column 2 holds a no-break space"),
        ("\xa0\xa0a = 10", "column 1 holds a no-break space"),
        ("a = 10\xa0", "column 7 holds a no-break space"),
        ("a = 10\u202f000", "column 7 holds a narrow no-break space"),
        ("a = \u201cb\u201d", "column 5 holds a left double quotation mark"),
        ("a = \u22123", "column 5 holds a minus sign"),
        ("a = 0,5", "decimals take a point"),
    ],
)
def test_a_pasted_character_is_named(tmp_path, read, line, cause):
    (tmp_path / "a.toml").write_text(f"# a\xa0comment may hold one\n{line}\n")
    with pytest.raises(Refused, match=f"a.toml, line 2: .*{cause}"):
        read(tmp_path / "a.toml")


@pytest.mark.parametrize("read", READERS)
def test_a_number_of_endless_digits_is_refused(tmp_path, read):
    (tmp_path / "a.toml").write_text("a = " + "9" * 5000)
    with pytest.raises(Refused, match="not valid TOML"):
        read(tmp_path / "a.toml")


def test_a_no_break_space_in_an_overrides_list_is_named():
    with pytest.raises(Refused, match=r"--set topology\.area.*no-break space"):
        load("duel", ["topology.area=[100,\xa0100]"])
