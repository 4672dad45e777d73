"""One job on a box of boards at once. A board that fails doesn't hold up the others."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from typing import TypeVar

from roamcast.errors import Refused

_AT_ONCE = 16

T = TypeVar("T")


def require_distinct(ports: Sequence[str]) -> None:
    seen: dict[str, str] = {}
    for port in ports:
        if (real := os.path.realpath(port)) in seen:
            raise Refused(f"{seen[real]} and {port} are the same port: give it once")
        seen[real] = port


def on_each(ports: Sequence[str], job: Callable[[str], T]) -> tuple[dict[str, T], int]:
    """The results by port, and an exit status. Each failure is logged under its port."""
    require_distinct(ports)
    results = {}
    status = 0
    # mpremote prints what it didn't expect, and standard output is for results.
    with redirect_stdout(sys.stderr), ThreadPoolExecutor(_AT_ONCE) as pool:
        futures = {port: pool.submit(job, port) for port in ports}
        for port, future in futures.items():
            try:
                results[port] = future.result()
            except (Refused, OSError) as error:
                logging.error("%s: %s", port, error)
                status = max(status, 2 if isinstance(error, Refused) else 1)
            except KeyboardInterrupt:
                logging.error("finishing the boards that have been begun")
                pool.shutdown(cancel_futures=True)
                raise
    return results, status
