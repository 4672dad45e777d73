import subprocess

import pytest

from roamcast.errors import Refused
from roamcast_host.keys import Cipher, KeyFile, Keys, read_keys, write_key

KEY = bytes(range(0xC0, 0xD0))


def test_the_cipher_gives_the_first_vector_of_rfc_3610():
    nonce = bytes.fromhex("00000003020100a0a1a2a3a4a5")
    header, plain = bytes(range(8)), bytes(range(8, 31))
    sealed = Cipher(KEY).seal(nonce, plain, header)
    assert sealed.hex() == "588c979a61c663d2f066d0c2c0f989806d5f6b61dac38417e8d12cfdf926e0"
    assert Cipher(KEY).open(nonce, sealed, header) == plain
    assert Cipher(KEY).open(nonce, sealed, b"other") is None
    assert Cipher(KEY).open(nonce, b"", header) is None


def test_nodes_one_step_apart_in_a_change_of_key_understand_each_other():
    steps = [Keys(KEY)]
    for step in (Keys.added, Keys.promoted, Keys.retired):
        steps.append(step(steps[-1]))
    understands = [[other.current in keys for other in steps] for keys in steps]
    assert understands == [[1, 1, 0, 0], [1, 1, 1, 1], [1, 1, 1, 1], [0, 0, 1, 1]]
    assert KEY.hex() not in repr(steps)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_went_through_an_editor_reads_the_same(tmp_path, encoding):
    text = f"# field trial\r\nroamcast-keys 1 \r\n\r\n  current\t{KEY.hex().upper()}  # May"
    (tmp_path / "key").write_bytes(text.encode(encoding))
    (tmp_path / "key").chmod(0o600)
    assert read_keys(tmp_path / "key") == Keys(KEY)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "roamcast keygen"),
        ("current {0}", "roamcast-keys 1"),
        ("roamcast-keys 1\ncurrent {0}0", "line 2"),
        ("roamcast-keys 1\ncurrent {0}\ncurrent {0}", "line 3: a second current"),
        ("roamcast-keys 1\nold {0}", "no current key"),
    ],
)
def test_a_bad_file_is_refused_without_showing_a_key(tmp_path, text, cause):
    (tmp_path / "key").write_text(text.format(KEY.hex()))
    with pytest.raises(Refused, match=cause) as caught:
        read_keys(tmp_path / "key")
    assert KEY.hex()[:8] not in str(caught.value)


@pytest.mark.parametrize("mode", [0o644, 0o602, 0o660, 0o666], ids=oct)
def test_a_file_open_to_others_is_refused_with_a_command_that_mends_it(tmp_path, mode):
    write_key(path := tmp_path / "farm's key", KEY)
    path.chmod(mode)
    with pytest.raises(Refused, match="other users can") as caught:
        read_keys(path)
    subprocess.run(str(caught.value).partition(": run ")[2], shell=True, check=True)
    assert read_keys(path) == Keys(KEY)


def test_a_services_group_may_read_the_file(tmp_path):
    write_key(tmp_path / "key", KEY)
    (tmp_path / "key").chmod(0o640)
    assert read_keys(tmp_path / "key") == Keys(KEY)


def test_a_change_of_key_spares_a_key_file_that_was_once_a_stand_in(tmp_path):
    write_key(path := tmp_path / "keys-0123abcd", b"a" * 16)
    KeyFile(path, tmp_path).replace([b"a" * 16, b"b" * 16])
    assert read_keys(path) == Keys(b"a" * 16, b"b" * 16)
