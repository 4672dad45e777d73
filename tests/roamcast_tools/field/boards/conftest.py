import pytest

from boards import Bench


@pytest.fixture
def bench(machine):
    with Bench(machine) as made:
        yield made
