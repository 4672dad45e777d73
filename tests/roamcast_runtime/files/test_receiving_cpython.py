from pathlib import Path

import pytest

from interpreter import micropython


@pytest.mark.slow
def test_boards_send_and_receive_files_on_littlefs():
    assert micropython(Path(__file__).with_name("littlefs.py")) == "passed\n"
