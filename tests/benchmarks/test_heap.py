"""Short runs of benchmarks/heap, which keep a board's heap from growing unnoticed."""

import pytest
from benchmarks.heap.crowd import KINDS
from benchmarks.heap.files import SIZE
from benchmarks.heap.frames import costs
from benchmarks.heap.process import Failed
from benchmarks.heap.run import growth, run

from needs import tool
from roamcast_tools.field.image import build

# KiB in use: those of docs/reference/figures.md, and 2 to 10 more. Change both together.
MOST_KB = {"few": 151, "fleet": 166, "files": 210, "crowd": 213, "all": 246}
IN_PLACE_KB = 95
FRAME_BYTES = (11500, 4000, 12700)  # 3 to 14% more than the figures
SLACK_KB = 32  # for the collector's own tables, the gaps between objects, and the reserve


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    out = tmp_path_factory.mktemp("image")
    build(out)
    return out


def run_within(image, load, most_kb, in_place=False):
    outcome = run(image, load, None, most_kb + SLACK_KB, in_place, tool("micropython32"))
    assert outcome.bits == 32
    assert outcome.short == {}
    assert outcome.most_used <= most_kb * 1024
    assert outcome.leaves_room()
    return outcome


@pytest.mark.slow
@pytest.mark.parametrize("load", ["few", "fleet", "crowd", "all"])
def test_a_load_with_its_tables_full_takes_no_more_heap_than_it_did(image, load):
    outcome = run_within(image, load, MOST_KB[load])
    assert bool(outcome.reports) == (load in ("fleet", "crowd"))
    assert set(outcome.relayed) == (KINDS if load == "all" else set())


@pytest.mark.slow
def test_a_board_streams_a_file_that_is_larger_than_its_free_heap_to_flash_and_back(image):
    outcome = run_within(image, "files", MOST_KB["files"])
    assert outcome.files and outcome.least_free < SIZE


@pytest.mark.slow
def test_a_board_of_a_fleet_takes_updates_within_the_heap_of_a_crowd(image):
    assert run_within(image, "update", MOST_KB["crowd"]).relayed == ["app", "image", "key"]


@pytest.mark.slow
def test_code_that_runs_in_place_leaves_the_heap_to_the_tables(image):
    run_within(image, "few", IN_PLACE_KB, in_place=True)


@pytest.mark.slow
def test_a_heap_that_is_too_small_is_noticed(image):
    with pytest.raises(Failed, match="MemoryError"):
        run(image, "crowd", 2000, heap_kb=64, micropython=tool("micropython32"))


@pytest.mark.slow
def test_a_board_with_less_heap_than_its_load_takes_sheds_some_and_delivers_the_rest(image):
    outcome = run(image, "crowd", 3000, MOST_KB["crowd"] - 12, micropython=tool("micropython32"))
    assert outcome.percent < 100 and outcome.shed and outcome.delivered > 100


@pytest.mark.slow
def test_a_frame_allocates_no_more_than_it_did(image):
    sizes = [size for _, size in costs(image, 600, tool("micropython32"))]
    assert all(0 < size <= most for size, most in zip(sizes, FRAME_BYTES, strict=True))


def test_a_leak_is_growth_and_tables_that_fill_are_not():
    assert growth([100, 500, 900, 1000, 990, 1000, 980, 1000, 990]) == 0
    assert growth([100, 500, 900, 1000, 1010, 1020, 1030, 1040, 1050]) == 30
