import pytest

from roamcast.errors import Refused
from roamcast_host import roster
from roamcast_host.roster import Entry

TEXT = """[nodes]
7 = { name = "Bärbel's gate", lat = 45.5, lon = -9, ssh = "pi@fe80::1%wlan0" }
8 = { leaf = true }
"""
NODES = {7: Entry("Bärbel's gate", 45.5, -9, "pi@fe80::1%wlan0"), 8: Entry(leaf=True)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_roster_reads_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "roster.toml").write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert roster.find(None, tmp_path) == NODES


def test_only_a_roster_that_was_named_must_exist(tmp_path):
    assert roster.find(None, tmp_path) == {}
    with pytest.raises(Refused, match="can't read the roster"):
        roster.find(tmp_path / "other.toml", tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version = 2", "reads version 1"),
        ("id,name\n7,gate", "line 1"),
        ("", r"a \[nodes\] table"),
        ("[node]\n7 = {}", r"a \[nodes\] table"),
        ("[nodes]\ngate = {}", "node 'gate': an id is"),
        ("[nodes]\n4294967296 = {}", "an id is"),
        ("[nodes]\n7 = {}\n07 = {}", "listed twice"),
        ("[nodes]\n7 = 'gate'", "expected a table"),
        ("[nodes]\n7 = {nmae = 'a'}", "'nmae' is not one of"),
        ("[nodes]\n7 = {name = 'a'}\n8 = {name = 'a'}", "node '8': another node"),
        ("[nodes]\n7 = {name = '8'}", "not a number"),
        ('[nodes]\n7 = {name = "\\u001b[2J"}', "control characters"),
        ('[nodes]\n7 = {name = "a\\u202eb"}', "control characters"),
        ('[nodes]\n7 = {name = "\\u200d "}', "must be text"),
        ('[nodes]\n7 = {name = "a b"}\n8 = {name = "a\\u00a0b"}', "another node"),
        ("[nodes]\n7 = {leaf = 'yes'}", "true or false"),
        ("[nodes]\n7 = {lat = 1}", "both lat and lon"),
        ("[nodes]\n7 = {lat = 91, lon = 0}", "from -90 to 90"),
        ("[nodes]\n7 = {lat = nan, lon = 0}", "from -90 to 90"),
        ("[nodes]\n7 = {ssh = '-V'}", "USER@HOST"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, cause):
    (tmp_path / "roster.toml").write_text(text)
    with pytest.raises(Refused, match=f"roster.toml.*{cause}"):
        roster.find(None, tmp_path)


def test_a_node_goes_by_its_name_or_its_id():
    assert [roster.identify(word, NODES) for word in ("Bärbel's gate", "99")] == [7, 99]
    with pytest.raises(Refused, match="'shed' is neither"):
        roster.identify("shed", NODES)


@pytest.mark.parametrize(
    "name", ["west\xa0field", "\U0001f9d1\u200d\U0001f33e farm", "\u0646\u200c\u0647", "\U0001fae9"]
)
def test_a_name_may_hold_what_people_paste(tmp_path, name):
    (tmp_path / "roster.toml").write_text(f'[nodes]\n7 = {{name = "{name}"}}')
    nodes = roster.find(None, tmp_path)
    assert nodes[7].name == name
    assert roster.identify(name, nodes) == roster.identify(name.replace("\xa0", " "), nodes) == 7
