"""Checks of this machine: our privileges, and the programs that manage its Wi-Fi."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from roamcast_tools.common.sudo import powers
from roamcast_tools.field.doctor.finding import Finding

SUPPLICANT_SOCKETS = Path("/run/wpa_supplicant")
_PATIENCE_SECONDS = 10


def privileges(*needed: str) -> Finding:
    if lacking := powers.lacking(needed):
        fix = "be allowed to use sudo, or use the service that `roamcast provision` installs"
        return Finding("problem", "privileges", f"this user lacks {' and '.join(lacking)}", fix)
    return Finding("ok", "privileges", f"this user has {' and '.join(needed)}")


def owner(name: str) -> Finding:
    """NetworkManager works through wpa_supplicant, so it is asked first."""
    if _network_manager_has(name):
        fix = f"run `nmcli device set {name} managed no`; `roamcast provision` does it for good"
        return Finding("problem", "owner", f"NetworkManager manages {name}", fix)
    if _supplicant_has(name):
        fix = f"run `wpa_cli -i {name} terminate`, and disable the service that started it"
        return Finding("problem", "owner", f"wpa_supplicant holds {name}", fix)
    return Finding("ok", "owner", f"neither NetworkManager nor wpa_supplicant holds {name}")


def serial_port(port: str) -> Finding:
    if not os.path.exists(port):
        fix = "plug the board in; its lasting name is in /dev/serial/by-id"
        return Finding("problem", "port", f"there is no {port}", fix)
    if not Path(port).is_char_device():
        return Finding("problem", "port", f"{port} is not a serial port", "see /dev/serial/by-id")
    if not os.access(port, os.R_OK | os.W_OK):
        fix = "run `sudo adduser $USER dialout`, and log in again"
        return Finding("problem", "privileges", f"this user may not use {port}", fix)
    return Finding("ok", "port", f"this user may use {port}")


def _network_manager_has(name: str) -> bool:
    if not shutil.which("nmcli"):
        return False
    command = ["nmcli", "--get-values", "GENERAL.STATE", "device", "show", name]
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(command, capture_output=True, timeout=_PATIENCE_SECONDS)
        # The state's number comes first in every language, and 10 is "unmanaged".
        return done.returncode == 0 and done.stdout.split()[:1] not in ([], [b"10"])
    return False


def _supplicant_has(name: str) -> bool:
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):  # the process has ended
            program, *words = os.fsdecode(path.read_bytes()).split("\0")
            if os.path.basename(program) == "wpa_supplicant" and (
                {name, f"-i{name}"} & set(words) or _is_bound(SUPPLICANT_SOCKETS / name)
            ):
                return True
    return False


def _is_bound(socket: Path) -> bool:
    """By the kernel's list, since the folder is closed to most users. It may say /var/run."""
    return os.fsencode(socket) + b"\n" in Path("/proc/net/unix").read_bytes()
