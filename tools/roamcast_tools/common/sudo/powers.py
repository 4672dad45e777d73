"""Starts this command again as an ordinary user who holds a few of root's capabilities.

Root runs nothing but setpriv. The capabilities are ambient, as in a Pi's service, since a node
sets its interface up in a child process, and does so again whenever the link is lost.
"""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

from roamcast.errors import Refused
from roamcast_tools.common.sudo.asking import ask

_BITS = {"CAP_NET_BIND_SERVICE": 10, "CAP_NET_ADMIN": 12, "CAP_NET_RAW": 13}
# What sudo would change or drop. No others, since all users can read a command line.
_SETTINGS = ("HOME", "USER", "LOGNAME", "PATH", "PYTHONPATH", "ROAMCAST_STATE", "XDG_STATE_HOME")


def lacking(powers: Iterable[str]) -> list[str]:
    if not (wanted := list(powers)):
        return []
    held = int(re.findall(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[0], 16)
    return [name for name in wanted if not held >> _BITS[name] & 1]


def borrow(powers: Sequence[str], interfaces: Iterable[str]) -> None:
    """Starts the command again with them. It returns if they are held, or sudo has been tried."""
    user = os.geteuid()
    if user and os.environ.get("SUDO_UID") != str(user) and lacking(powers):
        purpose = f"to get {' and '.join(powers)} for {', '.join(interfaces)}"
        restart(ask(purpose), user, os.getegid(), os.getgroups(), powers)


def restart(
    sudo: list[str], user: int, group: int, groups: list[int], powers: Sequence[str]
) -> NoReturn:
    import shutil  # as in `ask`

    if not (setpriv := shutil.which("setpriv", path="/usr/bin:/bin:/usr/sbin:/sbin")):
        raise Refused("it takes setpriv to keep only a part of root's rights: install util-linux")
    kept = ",".join(["-all", *("+" + name.removeprefix("CAP_").lower() for name in powers)])
    command = [*sudo, setpriv, f"--reuid={user}", f"--regid={group}"]
    command += [f"--groups={','.join(map(str, groups or [group]))}"]
    command += [f"--inh-caps={kept}", f"--ambient-caps={kept}", "--", "env"]
    command += [f"{name}={os.environ[name]}" for name in _SETTINGS if name in os.environ]
    os.execv(command[0], [*command, sys.executable, *sys.orig_argv[1:]])
