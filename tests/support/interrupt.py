"""Ctrl-C for MicroPython's Unix port, at a moment when it does no more harm than on a chip.

A chip raises KeyboardInterrupt between two bytecodes. The Unix port raises it from the signal's
handler, wherever that finds it, and within the garbage collector this leaves the heap locked for
good. So the signal is sent only while the interpreter waits in a system call.
"""

import os
import re
import signal
from contextlib import suppress
from pathlib import Path

CTRL_C = b"\x03"


def try_to_interrupt(process, terminal):
    """False if the interpreter is busy or gone. At its prompt, Ctrl-C is just a character."""
    with suppress(OSError):
        if call := _system_call(process):
            process.send_signal(signal.SIGSTOP)
            try:
                os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                if _system_call(process) == call:
                    if _runs_code(process):
                        process.send_signal(signal.SIGINT)
                    else:
                        os.write(terminal, CTRL_C)
                    return True
            finally:
                process.send_signal(signal.SIGCONT)
    return False


def _system_call(process):
    """The number of the one in which it waits, and the place from which it was made."""
    number, *others = Path(f"/proc/{process.pid}/syscall").read_text().split()
    return number.isdecimal() and (number, *others[-2:])


def _runs_code(process):
    """Only then does it catch the signal."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16) >> (signal.SIGINT - 1) & 1
