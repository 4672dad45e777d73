"""Frey's catastrophic scenario: 2,500 of LSTree's 10,000 nodes fail at once, in ten runs.

python benchmarks/lstree.py [--nodes 10000] [--runs 10] [--order RDGM]
"""

import argparse
import json

from roamcast_tools.study.reproduce.overlays import catastrophe

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--order", default="RDGM")
    args = parser.parse_args()
    for seed in range(args.runs):
        result = catastrophe(args.nodes, seed, args.order)
        print(json.dumps({"seed": seed} | result), flush=True)
