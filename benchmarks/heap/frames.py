"""What a frame costs a board in processor time and allocation, under the load `fleet`.

The time is an emulator's, so it means something only against another image's in the same run:

python -m benchmarks.heap.frames --against FOLDER  # from an earlier `roamcast firmware build`
"""

import argparse
import tempfile
from pathlib import Path

from roamcast_tools.field.image import build

from .process import MICROPYTHON, Board
from .run import AMPLE_KB, IN_MEMORY, LOADS

PARTS = ("Received", "Sent", "Either, with the timers, the loop, the log and the stand-ins")


def costs(image, frames, micropython=MICROPYTHON):
    """For each of `PARTS`, the microseconds and the bytes of one frame."""
    load = LOADS["fleet"]
    with (
        tempfile.TemporaryDirectory(dir=IN_MEMORY) as folder,
        Board(image, Path(folder), AMPLE_KB, False, load.app, 1, micropython, "meter") as board,
    ):
        neighbours = load.neighbours(board, "fleet")
        while neighbours.frames < frames:
            neighbours.round()
    counts, times, sizes = (board.costs[start::3] for start in range(3))
    return [(us / n, size / n) for n, us, size in zip(counts, times, sizes, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="FOLDER")
    parser.add_argument("--frames", type=int, default=LOADS["fleet"].frames)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        build(image := Path(folder))
        images = [image, args.against] if args.against else [image]
        # In turns, and the best of three, since other work on the machine only ever adds time.
        turns = [[costs(each, args.frames) for each in images] for _ in range(3)]
    print("| Frame | Bytes allocated | Emulated µs |" + " Of the other's |" * bool(args.against))
    print("|---" * (2 + len(images)) + "|")
    for row, part in enumerate(PARTS):
        (us, size), *others = (min(run[row] for run in runs) for runs in zip(*turns, strict=True))
        ratios = [
            f" {size / b:.2f} of {b:,.0f} bytes, {us / t:.2f} of the time |" for t, b in others
        ]
        print(f"| {part} | {size:,.0f} | {us:,.0f} |" + "".join(ratios))


if __name__ == "__main__":
    main()
