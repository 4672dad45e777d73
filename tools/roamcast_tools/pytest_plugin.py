"""The `roamcast_network` fixture. pytest loads this wherever Roamcast is installed.

So it imports nothing of Roamcast's until the fixture is used, and changes nothing else in a run.
"""

from __future__ import annotations  # An old pytest lacks the types that are named here.

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from roamcast_tools.emulate import Emulation


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("roamcast").addoption(
        "--roamcast-medium",
        default="auto",
        metavar="MEDIUM",
        help="what emulated networks run on: auto (the default), namespaces or relay",
    )


@pytest.fixture
def roamcast_network(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., Emulation]]:
    """Call it as you would `Emulation`, for a network that is ready and ends with the test.

    A scenario is looked for beside the test's file first.
    """
    try:
        from roamcast_tools.emulate import Emulation
    except ModuleNotFoundError as error:
        from roamcast_tools.common import extras

        raise pytest.fail.Exception(str(extras.explain(error)), pytrace=False) from None

    def start(scenario: str | os.PathLike[str] = "grid", **options: Any) -> Emulation:
        beside = request.path.parent / scenario
        options.setdefault("medium", request.config.getoption("--roamcast-medium"))
        options.setdefault("out", tmp_path_factory.mktemp("roamcast"))
        network = Emulation(beside if beside.is_file() else scenario, **options)
        print(f"The emulated network's logs are in {options['out']}")  # Shown if the test fails.
        return networks.enter_context(network)

    with ExitStack() as networks:
        yield start
