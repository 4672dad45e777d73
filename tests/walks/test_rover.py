import shutil

import pytest

from needs import ROOT


@pytest.mark.slow
def test_a_rover_is_driven_stopped_and_asked(follow):
    patient = {"ask kind": "ask --timeout 30 kind", "--stay": "--stay --allow-overload"}
    with follow("docs/use/delivery.md", patient) as walk:
        shutil.copytree(ROOT / "examples/rover", walk.folder / "examples/rover")
        emulation = walk.start("roamcast emulate").wait_to_say("ready in")
        driven, *_ = walk.finish()
        assert float(driven.out.split()[-2]) >= 5
        emulation.stop()
