"""How a command ends when it is stopped, or its surroundings fail it."""

import errno
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from importlib.metadata import version

import psutil
import pytest

from nodes import PATIENCE, ROAMCAST, roamcast, wait_for
from roamcast_tools.cli import main, match

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def test_version():
    assert roamcast("--version").stdout == f"roamcast {version('roamcast')}\n"


def test_pub_imports_nothing_heavy(tmp_path):
    script = "import sys; from roamcast_tools.cli import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", script, "pub", "--state", tmp_path, "a=1"]
    done = subprocess.run(command, **PIPES)
    assert "no node runs" in done.stderr
    heavy = {"asyncio", "cryptography", "dataclasses", "logging", "roamcast.node", "shutil"}
    if sys.version_info >= (3, 14):
        heavy.remove("dataclasses")  # argparse imports it for its colours
    assert heavy.isdisjoint(done.stdout.split())


def test_a_node_carries_nothing_that_only_sudo_needs():
    script = "import sys, roamcast_tools.cli.node; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], **PIPES).stdout.split()
    assert "roamcast_host.daemon" in modules and {"pickle", "shutil"}.isdisjoint(modules)


@pytest.mark.parametrize("words", ["match TRUE", "--help", "match --help"])
def test_a_closed_pipe_ends_a_command_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*ROAMCAST, *words.split()]
    done = subprocess.run(command, input=b"{}\n", stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("redirection", "status", "message"),
    [("> /dev/full", 1, "roamcast match: No space left on device\n"), (">&-", 0, "")],
)
def test_output_that_cant_be_written_causes_no_traceback(redirection, status, message):
    shell = ["sh", "-c", f'exec "$@" {redirection}', "-"]
    done = roamcast("match", "TRUE", stdin="{}\n", prefix=shell)
    assert (done.returncode, done.stderr) == (status, message)


@pytest.mark.parametrize(("number", "status"), [(errno.ENOTDIR, 2), (errno.ENOSPC, 1)])
def test_a_bad_path_is_bad_input_even_if_unforeseen(number, status, monkeypatch, capsys):
    def fail(_):
        raise OSError(number, os.strerror(number), "a/b")

    monkeypatch.setattr(match, "run", fail)
    assert main(["match", "TRUE"]) == status
    assert capsys.readouterr().err == f"roamcast match: a/b: {os.strerror(number)}\n"


@pytest.mark.parametrize(
    "words",
    [
        "status",
        "pub a=1",
        "sub TRUE",
        "gateway",
        "export",
        "trial status",
        "node --open --link udp:",
    ],
)
def test_a_file_for_a_state_folder_is_bad_input(words, capsys):
    assert main([*words.split(), "--state", __file__]) == 2
    assert f"can't use {__file__} as the state folder" in capsys.readouterr().err


def test_ctrl_c_is_obeyed_in_an_import_that_would_swallow_it():
    script = """if True:
        import signal, sys
        from roamcast_tools.cli import main

        class Interrupting:
            def find_spec(self, name, *_):
                if name == "roamcast.filters":
                    try:
                        signal.raise_signal(signal.SIGINT)
                    except BaseException:
                        pass

        sys.meta_path.insert(0, Interrupting())
        sys.exit(main())
    """
    done = subprocess.run([sys.executable, "-c", script, "match", "TRUE"], input="{}", **PIPES)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGINT, "", "")


def test_ctrl_c_is_obeyed_in_a_finaliser():
    script = """if True:
        import signal, sys
        from roamcast_tools.cli import main, match

        class Interrupting:
            def __del__(self):
                signal.raise_signal(signal.SIGINT)

        def run(_):
            Interrupting()
            print("still running")

        match.run = run
        sys.exit(main())
    """
    done = subprocess.run([sys.executable, "-c", script, "match", "TRUE"], **PIPES)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")


@contextmanager
def job(folder, *words, program=ROAMCAST):
    """In a process group of its own, as a shell starts one."""
    settings = {"cwd": folder, "process_group": 0}
    with subprocess.Popen([*program, *words], **settings, **PIPES) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def stop(process, how, program):
    """Once it has started `program`: as a terminal would, or else as `kill` would."""

    def runs_it(each):
        with suppress(psutil.Error):  # A zombie has no command line.
            return program in each.cmdline()

    def family():
        with suppress(psutil.Error):
            found = psutil.Process(process.pid).children(recursive=True)
            return any(map(runs_it, found)) and found

    started = wait_for(family)
    try:
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        _, messages = process.communicate(timeout=PATIENCE)
        assert process.returncode == (130 if how == signal.SIGINT else -how), messages
        assert "Traceback" not in messages and "Exception" not in messages
        wait_for(lambda: all(map(is_gone, started)))
    finally:
        for each in started:
            with suppress(psutil.Error):
                each.kill()


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    ["reproduce epidemic", "emulate duel --out=out", "emulate duel --out=out --medium=relay"],
)
def test_ctrl_c_in_the_midst_of_a_fork_is_obeyed(tmp_path, words):
    script = """if True:
        import os, signal, sys
        from roamcast_tools.cli import main

        def fork():
            os.fork = real  # for the first one only
            pid = real()
            signal.raise_signal(signal.SIGINT)  # on both sides, before either knows which it is
            return pid

        real, os.fork, top = os.fork, fork, os.getpid()
        status = main()
        assert os.getpid() == top, "the child ran its parent's code"
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            sys.exit(status)
        sys.exit("a child is left")
    """
    with job(tmp_path, *words.split(), program=[sys.executable, "-c", script]) as process:
        _, messages = process.communicate(timeout=PATIENCE)
    assert process.returncode == 130, messages
    assert "Traceback" not in messages


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_pool_of_simulations_stops_with_its_command(tmp_path, how):
    with job(tmp_path, "reproduce", "epidemic") as process:
        stop(process, how, "reproduce")


@pytest.mark.slow
@pytest.mark.parametrize(
    "program",
    ["org.apache.spark.deploy.SparkSubmit", "pyspark.daemon"],
    ids=["starting", "working"],
)
def test_spark_stops_with_its_command(tmp_path, program, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    with job(tmp_path, "sweep", "walk", "--set=duration=9000", "--seeds=2", "--out=out") as process:
        stop(process, signal.SIGINT, program)
    assert list((tmp_path / "tmp").iterdir()) == []
