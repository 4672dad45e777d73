"""Runs a function as the first process of new PID and network namespaces.

The kernel kills a PID namespace with its first process, and frees a network namespace with its
last user. So whatever the function starts or builds goes when it does, however it ends, and there
is no cleaning up to forget. Parent-death signals tie its life to the caller's:

    caller --fork--> parent (unshares) --fork--> first process (runs the function)
"""

import ctypes
import os
import select
import signal
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, TypeVar

from roamcast.errors import Refused
from roamcast_tools.common.answer import flush_output, last_act, read_result, write_result
from roamcast_tools.common.interrupts import deferred

NEW_USER, NEW_PID, NEW_NET = 0x10000000, 0x20000000, 0x40000000
_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36

_libc = ctypes.CDLL(None, use_errno=True)
_Result = TypeVar("_Result")


class Unavailable(Refused):
    """This machine lacks something that the `namespaces` medium needs."""


def sandboxed(function: Callable[[], _Result]) -> _Result:
    """Return or raise what `function` does, once every process that it started is gone."""
    flush_output()
    reading, writing = os.pipe()
    with ExitStack() as forking, open(reading, "rb") as replies:
        forking.enter_context(deferred())
        if (parent := os.fork()) == 0:
            with open(writing, "wb") as pipe, last_act(pipe):
                replies.close()
                # Ctrl-C is for the caller alone, which ends the rest. SIG_IGN would be inherited.
                signal.signal(signal.SIGINT, lambda *_: None)
                forking.close()
                _enclose(function, pipe)
        os.close(writing)
        try:
            forking.close()
            answer = replies.read()
        except BaseException:
            os.kill(parent, signal.SIGKILL)
            raise
        finally:
            os.waitpid(parent, 0)
    result: _Result = read_result(answer)
    return result


def unshare(flags: int) -> None:
    _check(_libc.unshare(flags))


def enter_network(descriptor: int) -> None:
    """Move the calling thread to the network namespace behind `descriptor`."""
    _check(_libc.setns(descriptor, NEW_NET))


def enter(path: str) -> None:
    """Move this process, which must have one thread, to the namespace of any kind at `path`."""
    kind = os.readlink(path).partition(":")[0]
    if not os.path.samefile(path, f"/proc/self/ns/{kind}"):
        with open(path) as namespace:
            _check(_libc.setns(namespace.fileno(), 0))


def adopt_orphans() -> None:
    """Descendants that lose their parent become this process's children, not init's."""
    _check(_libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0))


def _enclose(function: Callable[[], object], answer: BinaryIO) -> None:
    """The parent's whole life, and after the second fork the first process's."""
    _leave_the_host()
    _die_with_parent(answer)
    if first := os.fork():
        os.waitpid(first, 0)
    else:
        _die_with_parent(answer)
        write_result(answer, function())


def _leave_the_host() -> None:
    user, group = os.geteuid(), os.getegid()
    try:
        try:
            # Root does without a user namespace, in which it could not write other users' folders.
            unshare(NEW_NET | NEW_PID)
        except PermissionError:
            unshare(NEW_USER | NEW_NET | NEW_PID)
            # Only user 0 keeps its capabilities across exec, and nft and the daemons need them.
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"0 {user} 1")
            Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    except OSError as error:
        raise Unavailable(f"this user cannot make network namespaces ({error.strerror})") from None


def _die_with_parent(answer: BinaryIO) -> None:
    _check(_libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0))
    # A caller that died before that call sent no signal, but left the pipe without a reader.
    watch = select.poll()
    watch.register(answer, select.POLLERR)
    if watch.poll(0):
        os._exit(0)


def _check(status: int) -> None:
    if status != 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
