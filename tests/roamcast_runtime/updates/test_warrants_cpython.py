"""The constructions are the standard ones."""

import hmac as standard

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from interpreter import micropython
from roamcast_runtime.updates.warrants import derive, hmac

SECRET = bytes(range(32))


def test_hmac_and_hkdf_agree_with_the_libraries_on_both_interpreters():
    for message in (b"", b"x" * 200):
        assert hmac(SECRET, message) == standard.digest(SECRET, message, "sha256")
    expected = HKDFExpand(SHA256(), 32, b"report").derive(SECRET)
    assert derive(SECRET, b"report") == expected
    code = "from roamcast_runtime.updates.warrants import derive\n"
    code += "print(derive(bytes(range(32)), b'report').hex())"
    assert micropython("-c", code).strip() == expected.hex()
