"""Runs `in_guest.py` on Linux's 802.11 stack, all in one boot, since the guest is slow."""

import sys
from pathlib import Path

import pytest

import guest

SECONDS = 2400  # many times what an idle machine needs


@pytest.mark.slow
@pytest.mark.timeout(SECONDS + 300)
def test_real_daemons_on_simulated_radios(tmp_path):
    command = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest"]
    command += ["--noconftest", "-p", "no:cacheprovider", "--color=no", "--tb=short", "-xvrP"]
    command += ["--disable-warnings", Path(__file__).with_name("in_guest.py")]
    passed, console = guest.run(command, tmp_path, radios=9, seconds=SECONDS)
    print(console)
    assert passed, "see the guest's console, below"
