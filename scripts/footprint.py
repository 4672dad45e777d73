"""Prints the default image's size and what a plain node loads of it."""

import json
import subprocess
import tempfile
from pathlib import Path

from roamcast_tools.field.image import build

ROOT = Path(__file__).resolve().parents[1]
MICROPYTHON = ROOT / ".tools/micropython/bin/micropython"
CONFIG = {"v": 1, "mode": "node", "id": 7, "channel": 1, "stack": "adaptive", "options": {}}
CONFIG |= {"keys": ["00" * 16], "log": "brief", "log_kb": 256}


def run_plain_node(folder):
    for name in ("state", "log"):
        (folder / "node" / name).mkdir(parents=True)
    (folder / "node/config.json").write_text(json.dumps(CONFIG))
    path = {"MICROPYPATH": f"{ROOT / 'tests/support/esp32'}:.frozen:lib"}
    command = [MICROPYTHON, ROOT / "scripts/plain_node.py"]
    printed = subprocess.check_output(command, cwd=folder, env=path, timeout=120)
    return json.loads(printed.splitlines()[-1])


def module(path):
    return path.removesuffix(".mpy").removesuffix("/__init__").replace("/", ".")


def main():
    with tempfile.TemporaryDirectory() as folder:
        sizes = build(Path(folder, "lib"))
        loaded = run_plain_node(Path(folder))
    for path, size in sizes.items():
        print(f"{size:8,}  {'plain' if module(path) in loaded else '':5}  {path}")
    plain = sum(size for path, size in sizes.items() if module(path) in loaded)
    print(f"{plain:8,}  bytes that a plain node loads")
    print(f"{sum(sizes.values()):8,}  bytes in the default build")


if __name__ == "__main__":
    main()
