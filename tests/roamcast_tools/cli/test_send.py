"""What `roamcast send` says while it waits. tests/roamcast_host/test_transfers.py runs it."""

import pytest

from roamcast_host.upload import Receipt
from roamcast_tools.cli.send import _standing

HALF, WHOLE = Receipt(2, "fetching", 50, 100), Receipt(3, "done", 100, 100)


@pytest.mark.parametrize(
    ("receipts", "unchanged", "words"),
    [
        ([WHOLE, HALF], 1, "node 2 50%, node 3 done"),
        ([WHOLE, HALF], 20, "node 2 50%, node 3 done; no progress for 20 s"),
        ([WHOLE], 20, "node 3 done, and another receiver doesn't answer; no progress for 20 s"),
    ],
)
def test_a_stall_is_told_with_what_holds_the_file_up(receipts, unchanged, words):
    assert _standing(receipts, unchanged) == words
