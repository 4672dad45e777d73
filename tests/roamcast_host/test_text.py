import pytest

from roamcast_host.text import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["", "20°C\n", "# ™\nid = 4\n", "ÅÄÖ\n", "…\n", "½ €\n"])
def test_a_few_characters_are_not_mistaken_for_others(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_an_encoding_that_a_file_declares_may_be_out_of_date():
    text = '<?xml version="1.0" encoding="ISO-8859-1"?><name>Café</name>'
    assert decode(text.encode()) == text


def test_noise_does_not_hide_what_follows():
    assert decode(bytes(range(256)) + b"\r\n$GPGGA\r\n").endswith("\n$GPGGA\n")
