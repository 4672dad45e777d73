"""`python -m` this with the gateway's options: it serves for as long as the run's nodes are up."""

import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from roamcast_host.protocol import RETRY_SECONDS
from roamcast_tools.cli import BAD_INPUT, main
from roamcast_tools.emulate import control
from roamcast_tools.emulate.supervisor import MARK


def _is_running(run: Path) -> bool:
    try:
        control.ask(run, "describe")
    except ConnectionError:
        return False
    return True


def _stop_with(run: Path) -> None:
    with suppress(ConnectionError):
        control.ask(run, "wait")
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    run = Path(os.environ[MARK])
    while not _is_running(run):
        time.sleep(RETRY_SECONDS)
    # At the end the node may stop before the gateway does, which is nothing to complain of.
    logging.getLogger().addFilter(lambda _: _is_running(run))
    threading.Thread(target=_stop_with, args=[run], daemon=True).start()
    if main(["gateway", *sys.argv[1:]]) == BAD_INPUT:
        with suppress(ConnectionError):
            control.ask(run, "abandon", reason="stopped, since the gateway can't run")
