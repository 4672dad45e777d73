"""Build the files that a board runs. `roamcast flash` builds and installs them in one step.

Examples:
    roamcast firmware build --out image
"""

import argparse

from roamcast_tools.cli._parser import Parser
from roamcast_tools.common.terminal import show
from roamcast_tools.field.image import build

_BUILD = """Write the .mpy files, package.json and manifest.py.

The adaptive and flood stacks are always built in. --stacks adds others, or a protocol of your own.

Examples:
    roamcast firmware build --out image
    mpremote mip install image/package.json
    roamcast firmware build --out image --stacks mpr,near.py
"""


def configure(parser: Parser) -> None:
    add = parser.add_actions({"build": _BUILD})["build"].add
    add("--out", "the image's folder", required=True)
    add("--stacks")
    add("--leaf", "add the code of a sleeping sensor", action="store_true")
    add("--debug", "keep modules, names and line numbers; much larger", action="store_true")
    add("--json", "print the files' sizes as JSON")


def run(args: argparse.Namespace) -> int:
    sizes = build(args.out, args.stacks, args.debug, args.leaf)
    total = sum(sizes.values())
    rows = sizes | {f"bytes of .mpy in {args.out}": total}
    lines = (f"{size:8,}  {name}" for name, size in rows.items())
    show(args.json, {"files": sizes, "bytes": total}, lines)
    return 0
