"""Network keys: the cipher, the key file, and the three steps that change a key."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESCCM

from roamcast.errors import Refused
from roamcast.wire.frame import fingerprint
from roamcast_host.files import read_text, refuse_exposed, refuse_newer, refusing, write_whole
from roamcast_host.text import decode_unicode

__all__ = ["read_keys"]

KEY_BYTES = 16
TAG_BYTES = 8
VERSION = 1
HEADER = f"roamcast-keys {VERSION}"
_HEADER_LINE = re.compile(r"roamcast-keys\s+([1-9][0-9]{0,8})")
_KEY_LINE = re.compile(r"(current|next|old)\s+([0-9a-fA-F]{32})")
_STAND_IN = re.compile(r"keys(-[0-9a-f]{8})+")


class Cipher:
    """AES-128-CCM with an 8-byte tag, as the core asks for it."""

    def __init__(self, key: bytes) -> None:
        self._ccm = AESCCM(key, tag_length=TAG_BYTES)

    def seal(self, nonce: bytes, plain: bytes, header: bytes) -> bytes:
        return self._ccm.encrypt(nonce, plain, header)

    def open(self, nonce: bytes, sealed: bytes, header: bytes) -> bytes | None:
        try:
            return self._ccm.decrypt(nonce, sealed, header)
        except InvalidTag:
            return None


class Keys(NamedTuple):
    """A node seals with the current key, and opens with any of them."""

    current: bytes
    next: bytes | None = None
    old: bytes | None = None

    def __repr__(self) -> str:
        return f"Keys({self.fingerprints()})"

    def by_role(self) -> dict[str, bytes]:
        return {role: key for role, key in self._asdict().items() if key}

    def ciphers(self) -> list[Cipher]:
        return [Cipher(key) for key in self.by_role().values()]

    def fingerprints(self) -> dict[str, str]:
        return {role: fingerprint(Cipher(key)) for role, key in self.by_role().items()}

    def added(self) -> "Keys":
        if self.next:
            raise Refused("there is a next key already: --promote it")
        return self._replace(next=new_key())

    def promoted(self) -> "Keys":
        if not self.next:
            raise Refused("there is no next key: --add one, and give it to every node first")
        if self.old:
            raise Refused("there is still an old key: --retire it first")
        return Keys(current=self.next, old=self.current)

    def retired(self) -> "Keys":
        if not self.old:
            raise Refused("there is no old key to retire")
        return self._replace(old=None)


class KeyFile:
    """A node's. If an update can't rewrite it, a file in the state folder stands in for it.

    That is named for the keys that it replaces, so the original counts again once it is changed.
    """

    def __init__(self, path: Path, state: Path) -> None:
        self.path = path
        self._state = state
        self.reload()

    def reload(self) -> None:
        keys = read_keys(self.path)
        self._stand_in = self._state / f"keys-{'-'.join(keys.fingerprints().values())}"
        self.keys = read_keys(self._stand_in) if os.path.exists(self._stand_in) else keys

    def replace(self, keys: list[bytes]) -> None:
        current, *others = keys
        promoted = current != self.keys.current
        new = Keys(current, None, *others[:1]) if promoted else Keys(current, *others)
        if self._stand_in.exists() or not self._rewrite(new):
            write_keys(self._stand_in, new)
        self.keys = new
        for earlier in self._state.glob("keys-*"):  # of the file as it was: they hold retired keys
            in_use = earlier == self._stand_in or earlier.resolve() == self.path.resolve()
            if _STAND_IN.fullmatch(earlier.name) and not in_use:
                earlier.unlink()

    def _rewrite(self, keys: Keys) -> bool:
        try:
            if read_keys(self.path) != keys:  # nodes on one machine may share the file
                write_keys(self.path, keys)
            self.reload()
        except Refused:
            return False
        return True


def new_key() -> bytes:
    return os.urandom(KEY_BYTES)


def write_key(path: str | Path, key: bytes) -> None:
    """Make a new key file. An existing file is never replaced."""
    if os.path.lexists(path):
        raise Refused(f"{path} exists already: use --add to change its key, or remove it first")
    write_keys(Path(path), Keys(key))


def write_keys(path: Path, keys: Keys) -> None:
    lines = [HEADER, *(f"{role} {key.hex()}" for role, key in keys.by_role().items())]
    with refusing(f"can't write the key file {path}"):
        write_whole(path.resolve(), [f"{line}\n".encode() for line in lines])


def read_keys(path: str | Path) -> Keys:
    """Messages name a line by its number only, since it may hold a key."""
    path = Path(path)
    numbered = enumerate(read_text(path, "key file", decode_unicode).split("\n"), 1)
    lines = [(number, text) for number, line in numbered if (text := line.split("#")[0].strip())]
    header = _HEADER_LINE.fullmatch(lines[0][1]) if lines else None
    if not header:
        raise Refused(
            f"{path} doesn't start with '{HEADER}': make a key file with `roamcast keygen`"
        )
    refuse_newer(path, int(header[1]), VERSION)
    keys: dict[str, bytes] = {}
    for number, text in lines[1:]:
        found = _KEY_LINE.fullmatch(text)
        if not found:
            raise Refused(f"{path}, line {number}: expected current, next or old and 32 hex digits")
        if found[1] in keys:
            raise Refused(f"{path}, line {number}: a second {found[1]} key")
        keys[found[1]] = bytes.fromhex(found[2])
    if "current" not in keys:
        raise Refused(f"{path} has no current key")
    refuse_exposed(path, "key file")  # last, or a wrong path would be told to change its mode
    return Keys(**keys)
