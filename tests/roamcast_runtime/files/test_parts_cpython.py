import os

import pytest

from roamcast.errors import Refused
from roamcast_runtime.files import parts


def leave(folder, *names):
    for age, name in enumerate(names):
        (folder / name).write_bytes(bytes(100))
        os.utime(folder / name, (age, age))


def test_the_oldest_idle_parts_go_but_never_the_one_that_is_resumed(tmp_path):
    leave(tmp_path, *"abcd")
    folder = parts.Parts(str(tmp_path), 0, 2)
    spool = folder.begin("a", 500)
    assert spool.size() == 100 and sorted(os.listdir(tmp_path)) == list("acd")
    folder.end(spool, keep=False)
    assert sorted(os.listdir(tmp_path)) == list("cd")


def test_room_counts_what_is_under_way_and_a_refusal_deletes_nothing(tmp_path, monkeypatch):
    def free_bytes(_):
        return 1000 - sum(path.stat().st_size for path in tmp_path.iterdir())

    monkeypatch.setattr(parts, "free_bytes", free_bytes)
    leave(tmp_path, "idle")
    folder = parts.Parts(str(tmp_path), 50, 2)
    spools = [folder.begin("first", 600)]
    with pytest.raises(Refused, match="lacks 1 bytes"):
        folder.begin("second", 351)
    assert (tmp_path / "idle").exists()
    spools.append(folder.begin("second", 350))
    assert not (tmp_path / "idle").exists()
    for spool in spools:
        folder.end(spool, keep=True)
