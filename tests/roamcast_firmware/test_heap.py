"""The firmware's care of the heap, second by second and with no loop."""

import os
import subprocess

from boards import STAND_INS
from needs import ROOT, tool
from nodes import free_ports

PRELUDE = """
import esp32, gc
from roamcast_firmware.radio import Radio
radio = Radio(1)
gc.threshold(4000)  # as the firmware does, or compiling leaves the heap in small pieces
from portable import raises
from roamcast.node import Node
from roamcast_firmware.heap import Heap
from roamcast_runtime.driver import Driver
heap = Heap(radio)
node = Node(7, [], radio, 0, profile="board", log="off")
heap.watch(Driver(node, [], lambda: 0))
most = node.limits.percent
def leave(free):  # by having the rest count as Wi-Fi's last block
    gc.collect()
    esp32.blocks, esp32.free = 1, gc.mem_free() - free
def seconds(count):
    for _ in range(count):
        heap.tick()
    return node.context.short, node.limits.percent
"""


def run(code):
    [port] = free_ports(1)
    path = [STAND_INS, ".frozen", STAND_INS.parent, ROOT / "firmware", ROOT / "node"]
    environment = {"MICROPYPATH": os.pathsep.join(map(str, path)), "AIR": str(port)}
    command = [tool("micropython"), "-X", "heapsize=600k", "-c", PRELUDE + code]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_tables_halve_only_if_a_shortage_lasts_and_grow_back_once_it_is_over():
    run("""
assert most > 100 and seconds(1) == (False, most)
leave(9000)
assert seconds(4) == (True, most)
seconds(1)
assert node.limits.percent == most // 2
esp32.blocks = 2
assert seconds(3) == (False, most)
""")


def test_with_next_to_nothing_free_tables_shrink_at_once_and_frames_stay_closed():
    run("""
leave(0)
assert seconds(1) == (True, 25)
assert not heap.admits() and node.journal.drops == {"low_memory": 1}
""")


def test_a_board_gives_up_after_five_minutes_without_room_for_an_event():
    run("""
leave(0)
assert seconds(299) == (True, 25)
with raises(MemoryError, "smallest tables"):
    seconds(1)
""")
