"""Asks sudo for root, says why, and waits for a password only where somebody can type it."""

import os
import subprocess
from contextlib import suppress

from roamcast.errors import Refused
from roamcast_tools.common.terminal import say


def ask(purpose: str) -> list[str]:
    """The words that go before a command. sudo has agreed by now, so what fails is the command."""
    import shutil  # only now, since it would load two compressors into every node

    if not (sudo := shutil.which("sudo")):
        raise Refused(f"it takes root {purpose}, and there is no sudo here: run this as root")
    attended = _attended()
    words = [sudo, *([] if attended else ["-n"]), "--"]
    say(f"asking sudo for root, only {purpose}")
    tried = subprocess.run([*words, "true"], stdin=subprocess.DEVNULL, capture_output=True)
    if tried.returncode:
        said = tried.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        remedy = "as root" if attended else "in the foreground of a terminal, or as root"
        raise Refused(f"it takes root {purpose} ({said or 'sudo refused'}): run this {remedy}")
    return words


def _attended() -> bool:
    """A job in the background would be stopped at the prompt, unseen."""
    with suppress(OSError):
        return os.tcgetpgrp(0) == os.getpgrp()
    return False
