"""The `roamcast` command. Only the chosen command is imported, since `pub` must start quickly.

A command is a row in `_table`, and a module here with `configure(parser)` and `run(args)`. Its
docstring is its help. It reads options and prints results: the work belongs to other packages.
"""

import errno
import io
import os
import sys
from argparse import Namespace

from roamcast.errors import Refused
from roamcast_tools.cli._signals import Signals

FAILED = 1
BAD_INPUT = 2
MISSED = 3
PROGRAM_FAILED = 4
OVERLOADED = 5
INTERRUPTED = 130  # what a shell reports for SIGINT
PIPE_CLOSED = 141  # and for SIGPIPE

_BAD_PATH = (
    *(errno.EACCES, errno.EEXIST, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG),
    *(errno.ENOENT, errno.ENOTDIR, errno.EROFS),
)
# Under sudo `doctor` stays root, since it writes nothing. The others step down by themselves.
_NO_PLAIN_CLIENTS = ("doctor", "gateway", "node", "trial")


def main(argv: list[str] | None = None) -> int:
    """Without `argv` it is the whole program, and takes charge of its signals and user."""
    words = sys.argv[1:] if argv is None else argv
    with Signals(ours=argv is None) as signals:
        _prepare_streams()
        try:
            status = _run(words, signals, argv is None)
            sys.stdout.flush()
            return status
        except BaseException as error:
            _drop_unwritable_output()
            # Ctrl-C reaches Java and other children too, whose failure may be what is seen first.
            if signals.received or isinstance(error, KeyboardInterrupt):
                signals.obey_termination()
                return INTERRUPTED
            if isinstance(error, BrokenPipeError):
                return PIPE_CLOSED
            if isinstance(error, Refused | OSError):
                return _report(words, error)
            raise


def _run(words: list[str], signals: Signals, whole_program: bool) -> int:
    from roamcast_tools.cli import _table

    name = _table.choose(words)
    if name is None:
        return 0
    words = words[1:] if words[0] == name else [*words[2:], "--help"]
    try:
        with signals.fatal():
            command, parser = _table.load(name)
        args = parser.read(words)
        args.whole_program = whole_program  # only then may it change the process's user
        if whole_program and "SUDO_UID" in os.environ:
            _step_down_client(name, args)
        status: int = command.run(args)
        return status
    except SystemExit as ended:  # after --help, whose text is still to be flushed
        return int(ended.code or 0)
    except ModuleNotFoundError as error:
        from roamcast_tools.common import extras

        advice = extras.explain(error, _table.COMMANDS[name].extra)
        if advice is error or {"-h", "--help"}.isdisjoint(words):
            raise advice from None
        print(f"{_table.manual(name)}\n\n{advice}")
        return 0


def _step_down_client(name: str, args: Namespace) -> None:
    """Under sudo, a client of a user's node is that user, unless it is given root's files."""
    from roamcast_host.protocol import state_folder
    from roamcast_tools.common.sudo.caller import Caller, Needs, step_down

    if "state" not in args or name in _NO_PLAIN_CLIENTS or not (caller := Caller.find()):
        return
    named = vars(args)
    out = named.get("out")
    if out and os.path.isdir(out):  # it only gains files, so those that it holds don't matter
        out = out / ".new"
    if caller.can(Needs([named.get(each) for each in ("file", "key", "owner", "roster")], [out])):
        step_down(Needs(writes=[state_folder(args.state)]))


def _report(words: list[str], error: Refused | OSError) -> int:
    from roamcast_tools.cli._table import COMMANDS

    program = " ".join(["roamcast", *(word for word in words[:1] if word in COMMANDS)])
    cause, bad_input = str(error), isinstance(error, Refused)
    if isinstance(error, OSError) and error.strerror:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        bad_input = bool(error.filename) and error.errno in _BAD_PATH
    print(f"{program}: {cause}", file=sys.stderr)
    return BAD_INPUT if bad_input else FAILED


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # It was closed, as by `>&-`.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the locale can't show is no error.
        sys.stdout.reconfigure(errors="backslashreplace")


def _drop_unwritable_output() -> None:
    """The interpreter flushes once more as it exits, and would complain."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
