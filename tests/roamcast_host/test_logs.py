import json
import os

import pytest

from roamcast_host.logs import LogFiles, encode


def numbers(folder):
    return [
        [json.loads(line)["n"] for line in path.read_text().splitlines()]
        for path in sorted(folder.glob("*.jsonl"))
    ]


def test_a_record_is_one_compact_line():
    record = {"type": "publish", "attrs": {"raw": b"\0\xff", "text": "a\nb"}}
    assert encode(record) == '{"type":"publish","attrs":{"raw":{"$bytes":"AP8="},"text":"a\\nb"}}\n'


def test_files_rotate_and_the_oldest_go(tmp_path):
    files = LogFiles(tmp_path, "ab", file_bytes=16, files=3)
    for number in range(9):
        files.write([{"n": number}])
    assert numbers(tmp_path) == [[4, 5], [6, 7], [8]]
    files.close()


def test_a_later_file_restates_what_still_holds(tmp_path):
    records = [
        {"type": "boot", "boot": "ab"},
        {"type": "link", "link": "a"},
        {"type": "stack", "stack": "flood", "links": ["a"]},
        {"type": "subscribe", "sub": 1},
        {"type": "subscribe", "sub": 2},
        {"type": "stack", "stack": "mpr", "links": ["a"]},
        {"type": "unsubscribe", "sub": 1},
        {"type": "unsubscribe", "sub": 2},
        {"type": "tx"},
    ]
    records = [record | {"n": number} for number, record in enumerate(records)]
    files = LogFiles(tmp_path, "ab", file_bytes=100, files=1)
    for batch in (records[:7], records[7:8], records[8:]):
        files.write(batch)
    files.close()
    (path,) = tmp_path.iterdir()
    restated = [records[number] | {"restated": True} for number in (0, 1, 4, 5)]
    assert list(map(json.loads, path.read_text().splitlines())) == restated + records[7:]


@pytest.mark.parametrize("room", [10, 60])
def test_a_full_disk_leaves_what_is_restated_whole_and_once(tmp_path, monkeypatch, room):
    files = LogFiles(tmp_path, "ab", file_bytes=40, files=1)
    files.write([{"type": "link", "link": "a", "n": 0}])
    write = os.write
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", lambda descriptor, data: write(descriptor, data[:room]))
        files.write([{"n": 1, "text": "x" * 60}])
    files.write([{"n": 2}])
    files.close()
    assert (numbers(tmp_path), files.lost) == ([[0, 2]], 1)


def test_each_boot_starts_a_file_and_other_files_are_left(tmp_path):
    (tmp_path / "notes.jsonl").write_text('{"n":99}\n')
    for number, boot in enumerate(["ff", "00", "aa"]):
        files = LogFiles(tmp_path, boot, file_bytes=1000, files=2)
        files.write([{"n": number}])
        files.close()
    assert numbers(tmp_path) == [[1], [2], [99]]


def test_a_short_write_leaves_no_half_record(tmp_path, monkeypatch):
    files = LogFiles(tmp_path, "ab", file_bytes=1000, files=2)
    write = os.write
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", lambda descriptor, data: write(descriptor, data[:11]))
        files.write([{"n": 0}, {"n": 1}, {"n": 2}])
    files.write([{"n": 3}])
    files.close()
    assert (numbers(tmp_path), files.lost) == ([[0, 3]], 2)


def boot_and_write(folder, records, file_bytes, files):
    log = LogFiles(folder, "ab", file_bytes, files)
    for record in records:
        log.write([record])
    log.close()


@pytest.mark.parametrize("files", [1, 8])
def test_restarts_remove_nothing_while_there_is_room(tmp_path, files):
    for number in range(20):
        boot_and_write(tmp_path, [{"n": number}], 1 << 20, files)
    assert numbers(tmp_path) == [[number] for number in range(20)]


def test_a_crash_loop_fills_no_more_of_the_disk_than_is_allowed(tmp_path):
    for number in range(20):
        boot_and_write(tmp_path, [{"n": number}], 8192, 2)
    assert numbers(tmp_path) == [[16], [17], [18], [19]]


def padded(first, count, parts=(), trial=5):
    """Records that each fill a file of 100 bytes. `parts` says which are of a trial's schedule."""
    phases = {n: {"type": "phase", "trial": trial, "part": part} for n, part in dict(parts).items()}
    return [{"n": n, "text": "x" * 80} | phases.get(n, {}) for n in range(first, first + count)]


def test_a_trials_records_go_last_also_after_a_restart(tmp_path):
    boot_and_write(tmp_path, padded(0, 10, {1: "lead", 3: "over"}), 100, 5)
    assert numbers(tmp_path) == [[1], [2], [3], [8], [9]]
    boot_and_write(tmp_path, padded(10, 5), 100, 5)
    assert numbers(tmp_path) == [[1], [2], [3], [13], [14]]
    boot_and_write(tmp_path, padded(15, 4, {15: "lead", 18: "over"}, trial=6), 100, 5)
    assert numbers(tmp_path) == [[3], [15], [16], [17], [18]]
    assert len(list(tmp_path.iterdir())) == 10  # a mark goes with its file
