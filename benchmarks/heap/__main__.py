"""Runs the default image under a load, on a 32-bit MicroPython.

With a load, prints JSON, and fails unless the board lasts with that load's tables full. With none,
prints a table of all the loads against their targets.

python -m benchmarks.heap crowd --heap 256
"""

import argparse
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from roamcast_tools.field.image import build

from .process import MICROPYTHON, Failed
from .run import AMPLE_KB, LOADS, run

CODE_KB = 56  # that a ROMFS takes off the heap
FLAT = 1024  # bytes by which the peak may differ by chance


def fits(image, name, frames, in_place):
    try:
        return run(image, name, frames, LOADS[name].target_kb, in_place).leaves_room()
    except Failed as failure:
        if "MemoryError" not in str(failure):
            raise
        return False


def print_table(image, frames, heap_kb, in_place):
    print("| Load | KiB in use | Less stand-ins | Flat | Target | Runs there, with 8 KiB left |")
    print("|---|---|---|---|---|---|")
    for name, load in LOADS.items():
        outcome = run(image, name, frames, heap_kb, in_place)
        used = f"{outcome.most_used / 1024:.0f}" + ("" if outcome.full else ", tables not full")
        own = (outcome.most_used - outcome.stand_ins) / 1024
        flat = f"{'yes' if outcome.growth <= FLAT else 'no'}, {outcome.growth:+} bytes"
        if not frames:  # the run ends as the tables fill, so its growth is no sign of a leak
            flat = "needs --frames"
        met = "yes" if fits(image, name, frames, in_place) else "no"
        print(f"| `{name}` | {used} | {own:.0f} | {flat} | {load.target_kb} | {met} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("load", nargs="?", choices=LOADS)
    parser.add_argument("--frames", type=int, help="default: enough to fill the load's tables")
    parser.add_argument("--heap", type=int, metavar="KB")
    parser.add_argument("--in-place", action="store_true", help="run the code from a ROMFS")
    args = parser.parse_args()
    if args.heap is None:
        args.heap = AMPLE_KB - CODE_KB * args.in_place
    if any(given is not None and given < 1 for given in (args.frames, args.heap)):
        parser.error("--frames and --heap must be at least 1")
    if not MICROPYTHON.exists():
        parser.error(f"{MICROPYTHON} is missing; `make setup` installs it on Debian")

    with tempfile.TemporaryDirectory() as folder:
        build(image := Path(folder))
        try:
            if not args.load:
                return print_table(image, args.frames, args.heap, args.in_place)
            outcome = run(image, args.load, args.frames, args.heap, args.in_place)
        except Failed as failure:
            sys.exit(f"the board stopped:\n{failure}")
    print(json.dumps(asdict(outcome)))
    sys.exit(not outcome.full)


if __name__ == "__main__":
    main()
