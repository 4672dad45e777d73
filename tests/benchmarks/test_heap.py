"""Short runs of benchmarks/heap. The heaps follow those of docs/reference/figures.md."""

import pytest
from benchmarks.heap.process import Failed
from benchmarks.heap.run import run

from needs import tool
from roamcast_tools.field.image import build

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    out = tmp_path_factory.mktemp("image")
    build(out)
    return out


def test_the_firmware_lasts_with_every_table_full_at_once(image):
    outcome = run(image, "all", 2000, heap_kb=356, micropython=tool("micropython"))
    assert outcome.short == {}


def test_run_in_place_it_serves_a_few_neighbours_in_168_kb(image):
    outcome = run(image, "few", 1000, heap_kb=168, in_place=True, micropython=tool("micropython"))
    assert outcome.frames >= 1000


def test_a_heap_that_is_too_small_is_noticed(image):
    with pytest.raises(Failed, match="MemoryError"):
        run(image, "crowd", 2000, heap_kb=144, micropython=tool("micropython"))
