"""The user who typed `sudo`. A command becomes that user again, unless its files are root's.

So what it writes is the user's, and a link in the user's folders leads only where the user may go.
"""

import grp
import os
import pwd
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from roamcast.errors import Refused
from roamcast_host.protocol import callers_home
from roamcast_tools.common.sudo import powers

# The user must be able to read Roamcast and Python, since there is more to import afterwards.
_CODE = (Path(__file__), Path(os.__file__))
_PORT_GROUPS = ("dialout", "uucp")  # Debian's and Fedora's, and Arch's


class Needs(NamedTuple):
    reads: Sequence[Path | str | None] = ()
    writes: Sequence[Path | str | None] = ()
    """Files, or folders with all that they hold. They needn't exist yet."""
    powers: Sequence[str] = ()
    groups: Sequence[int] = ()
    """Beside the user's own, such as a serial port's."""
    card: bool = False
    """Whether `helper` is to keep root, for a card."""


class Caller(NamedTuple):
    user: pwd.struct_passwd
    home: str

    @staticmethod
    def find() -> "Caller | None":
        home = callers_home() if os.geteuid() == 0 and sys.platform == "linux" else None
        with suppress(KeyError):
            return Caller(pwd.getpwuid(int(os.environ["SUDO_UID"])), home) if home else None
        return None

    def can(self, needs: Needs) -> bool:
        """Whether the user has those rights. The kernel judges, while we have the user's ids."""
        before = os.getresuid(), os.getresgid(), os.getgroups()
        try:
            self._assume(needs, saved=0)
            reads = all(_may(path, os.R_OK) for path in _paths([*_CODE, *needs.reads]))
            return reads and all(_may(path, os.R_OK | os.W_OK) for path in _paths(needs.writes))
        except OSError:  # as in a user namespace that lacks this user
            return False
        finally:
            with suppress(PermissionError):  # then nothing has changed
                os.setresuid(*before[0])
                os.setresgid(*before[1])
                os.setgroups(before[2])

    def become(self, needs: Needs) -> None:
        """For good. To keep `needs.powers`, it starts the command again."""
        name = self.user.pw_name
        os.environ.update(HOME=self.home, USER=name, LOGNAME=name)
        if needs.powers:
            ids = self.user.pw_uid, self.user.pw_gid, self._groups(needs)
            powers.restart([], *ids, needs.powers)
        if needs.card:
            from roamcast_tools.common.sudo import helper  # a node does without pickle

            helper.start([])
        self._assume(needs, saved=self.user.pw_uid)

    def take(self, path: Path) -> None:
        """Makes it the user's, with all that it holds, but not what a soft or hard link names."""
        walk = os.fwalk(path, topdown=False) if path.is_dir() and not path.is_symlink() else ()
        for _, folders, files, parent in walk:
            for name in [*folders, *files]:
                self._take(name, parent)
        self._take(str(path), None)

    def _take(self, name: str, parent: int | None) -> None:
        with suppress(OSError):  # it wasn't written, or its file system has no owners
            found = os.lstat(name, dir_fd=parent)
            if found.st_nlink == 1 or stat.S_ISDIR(found.st_mode):
                ids = self.user.pw_uid, self.user.pw_gid
                os.chown(name, *ids, dir_fd=parent, follow_symlinks=False)

    def _assume(self, needs: Needs, saved: int) -> None:
        os.setgroups(self._groups(needs))
        os.setresgid(*[self.user.pw_gid] * 3)
        os.setresuid(self.user.pw_uid, self.user.pw_uid, saved)

    def _groups(self, needs: Needs) -> list[int]:
        own = os.getgrouplist(self.user.pw_name, self.user.pw_gid)
        return sorted({*own, *filter(None, needs.groups)})  # never root's


def step_down(needs: Needs) -> None:
    """Does nothing unless this process is root through sudo."""
    if not (caller := Caller.find()):
        return
    if caller.can(needs):
        caller.become(needs)
        return
    for path in _paths([*needs.reads, *needs.writes]):
        for link in _links(path.absolute()):
            raise Refused(
                f"{link} is a link that root didn't make, and this has to run as root, since "
                f"{caller.user.pw_name} can't use all of its files: name what the link leads to"
            )


@contextmanager
def handed_over(paths: Sequence[Path]) -> Iterator[None]:
    """For a command that stayed root: what it writes in the caller's folders is the caller's."""
    caller = Caller.find()
    theirs = [path for path in paths if caller and _above(path).stat().st_uid == caller.user.pw_uid]
    try:
        yield
    finally:
        for path in theirs:
            assert caller
            caller.take(path)


def port_groups(ports: Iterable[Path | str]) -> list[int]:
    """They open serial ports to a user who relied on sudo for that."""
    groups = []
    for port in map(Path, ports):
        if port.is_char_device():
            groups.append(port.stat().st_gid)
        elif port.is_relative_to("/dev"):  # a GPS receiver may be plugged in later
            for name in _PORT_GROUPS:
                with suppress(KeyError):
                    groups.append(grp.getgrnam(name).gr_gid)
    return groups


def _above(path: Path) -> Path:
    """The nearest folder that exists."""
    return next(filter(Path.exists, path.absolute().parents))


def _paths(given: Sequence[Path | str | None]) -> list[Path]:
    return [Path(each) for each in given if each]


def _may(path: Path, access: int) -> bool:
    if not path.exists():  # which raises if a folder on the way is closed
        return os.access(_above(path), access & os.W_OK | os.X_OK)
    for each in [path.resolve(), *_within(path)]:
        with suppress(FileNotFoundError):  # a node has just removed it
            found = each.lstat()
            # Neither a link nor a mode of the user's own choosing is a reason to stay root.
            theirs = found.st_uid == os.getuid() or stat.S_ISLNK(found.st_mode)
            if not (theirs or os.access(each, access)):
                return False
    return True


def _within(path: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(path):
        yield from (Path(folder, name) for name in [*folders, *files])


def _links(path: Path) -> Iterator[Path]:
    """Those of other users that lead to `path`, or lie in it."""
    ahead, seen = [*_within(path), path, *path.parents], set()
    while ahead:
        each = ahead.pop()
        if os.path.islink(each) and (found := each.lstat()).st_ino not in seen:
            seen.add(found.st_ino)
            if found.st_uid:
                yield each
            target = each.parent / each.readlink()
            ahead += [target, *target.parents]
