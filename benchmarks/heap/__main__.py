"""Runs the default image in a crowd, and fails unless it lasts with the load's tables full.

python -m benchmarks.heap crowd --heap 256
"""

import argparse
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from roamcast_tools.field.image import build

from .crowd import LOADS
from .process import Failed
from .run import run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("load", choices=LOADS)
parser.add_argument("--frames", type=int, default=100_000)
parser.add_argument("--heap", type=int, default=160, metavar="KB")
parser.add_argument("--in-place", action="store_true", help="run the code from a ROMFS")
args = parser.parse_args()

with tempfile.TemporaryDirectory() as image:
    build(Path(image))
    try:
        outcome = run(Path(image), args.load, args.frames, args.heap, args.in_place)
    except Failed as failure:
        sys.exit(f"the board stopped:\n{failure}")
print(json.dumps(asdict(outcome)))
sys.exit(not outcome.full)
