import re
from pathlib import Path

import pytest

from nodes import free_ports, roamcast, udp_link
from roamcast.errors import Refused
from roamcast_host.config import Config, load

FILE = """\
link = ["packet:wlan0,mtu=250"]
state = "state"
key = "network.key"
id = 7
[stack]
name = "flood"
profile = "board"
jitter = 5
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "node.toml").write_text("\ufeff" + FILE.replace("\n", "\r\n"))
    return tmp_path / "node.toml"


def test_a_file_holds_every_option_with_paths_relative_to_it(path):
    assert load(path, {}, {}) == Config(
        link=["packet:wlan0,mtu=250"],
        state=path.parent / "state",
        key=path.parent / "network.key",
        id=7,
        stack="flood",
        profile="board",
        options={"jitter": 5},
    )


def test_a_position_file_and_a_stack_file_lie_beside_it_too(path):
    path.write_text('link = "udp:"\nopen = true\nposition = "file:here"\nstack = "own.py"')
    config = load(path, {}, {})
    assert (config.position, config.stack) == (f"file:{path.parent}/here", f"{path.parent}/own.py")


def test_the_command_line_wins(path):
    config = load(path, {"id": 0, "open": True}, {"jitter": 9})
    assert (config.id, config.key, config.open, config.options) == (0, None, True, {"jitter": 9})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('links = ["udp:"]', "node.toml: links is not a setting: did you mean link?"),
        ("id = true", "id must be a whole number from 0 to 4294967295, not True"),
        ('open = "no"', "open must be true or false"),
        ("link = [1]", "link must be a list of text"),
        ('[stack]\nprofile = "pi"', "profile must be host or board, not 'pi'"),
        ("id = 1\nid 2", "line 2"),
        ('version = "1"', "version must be 1, not '1'"),
        ("open = true", "needs a link"),
        ('link = "udp:"', "--key FILE"),
        ('link = "udp:"\nopen = true\nkey = "k"', "not both"),
    ],
)
def test_mistakes_are_named(path, text, cause):
    path.write_text(text)
    with pytest.raises(Refused, match=re.escape(cause)):
        load(path, {}, {})


@pytest.mark.slow
def test_a_node_reads_its_key_and_config_without_the_library_that_detects_encodings(machine):
    roamcast("keygen", machine.folder / "key")
    (machine.folder / "node.toml").write_bytes('key = "key"  # 20 °C'.encode("cp1252"))
    link = udp_link(*free_ports(2))
    node = machine.node("lone", "--config", machine.folder / "node.toml", "--link", link)
    assert "charset_normalizer" not in Path(f"/proc/{node.command.process.pid}/maps").read_text()
