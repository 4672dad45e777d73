"""How often the 95% intervals hold the truth, and how often the advice on more seeds is enough.

Each study draws a few seeds or rounds from a population whose mean is known: a model of shares and
times, or --seeds short simulations of `adaptive` and `flood`. On the grid a seed draws only the
events and the losses. Among moving nodes it draws the movement too, and a few seeds are split.

    python -m benchmarks.intervals --seeds 200
"""

import argparse
from itertools import product
from statistics import fmean

import numpy as np

from roamcast_tools.analysis.summary import intervals
from roamcast_tools.common.estimates import paired
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate
from roamcast_tools.study.sweep import metrics

SIZES = (3, 5, 10, 30)
WANTED = 500
SHORT = ["warmup=5", "duration=15", "drain=3", "radio.loss=0.2", "workload.rate=3"]
NETWORKS = {
    "simulated grid": ["topology.model=grid", "topology.nodes=9", "topology.spacing=200"],
    "simulated movement": ["topology.nodes=10", "topology.area=450"],
}
POPULATION = 20_000


def modelled(random, loss, evenness):
    """Two stacks' runs. A seed's conditions scale both one's losses and times and the other's."""
    conditions = random.gamma(evenness, 1 / evenness, POPULATION)
    stacks = []
    for worse in (1, 1.5):
        luck = random.gamma(10, 1 / 10, POPULATION)
        lost = random.binomial(WANTED, np.minimum(loss * worse * conditions * luck, 1))
        times = np.ceil(20 + 100 * worse * conditions * luck)
        stacks.append(
            [
                {"wanted": WANTED, "delivery": 1 - n / WANTED, "latency_ms": {"p95": ms}}
                for n, ms in zip(lost.tolist(), times.tolist(), strict=True)
            ]
        )
    return stacks


def simulated(network, seeds):
    def run(stack, seed):
        overrides = [*SHORT, *network, f"stack.name={stack}", f"seed={seed}"]
        return simulate(build(load("demo", overrides)))

    return [[run(stack, seed) for seed in range(1, seeds + 1)] for stack in ("adaptive", "flood")]


def study(random, stacks, size):
    drawn = random.integers(len(stacks[0]), size=size)
    return [[runs[at] | {"seed": seed} for seed, at in enumerate(drawn)] for runs in stacks]


def coverage(random, stacks, metric, size, studies):
    """Of the first stack's mean, and of its paired difference from the second."""
    values = [[metrics.value(run, metric) for run in runs] for runs in stacks]
    both = [(a, b) for a, b in zip(*values, strict=True) if None not in (a, b)]
    truths = fmean(a for a in values[0] if a is not None), fmean(a - b for a, b in both)
    held = [[], []]
    for _ in range(studies):
        one, other = study(random, stacks, size)
        found = metrics.interval(one, metric), metrics.difference(one, other, metric)
        for tally, each, truth in zip(held, found, truths, strict=True):
            if each.low is not None:
                tally.append(each.low <= truth <= each.high)
    return fmean(held[0]), fmean(held[1])


def false_verdicts(random, stacks, metric, studies):
    """How often five seeds call one better, once a coin decides at each which stack is which."""
    wrong = 0
    for _ in range(studies):
        tossed = [random.permutation(pair) for pair in zip(*study(random, stacks, 5), strict=True)]
        wrong += metrics.difference(*zip(*tossed, strict=True), metric).settled
    return wrong / studies


def of_rounds(random, rounds, studies):
    """A trial's delivery, where rounds differ in their number of pairs and in their conditions."""
    held = 0
    for _ in range(studies):
        wanted = random.poisson(200, rounds)
        delivered = random.binomial(wanted, random.beta(38, 2, rounds))
        _, low, high = intervals.share(list(zip(delivered.tolist(), wanted.tolist(), strict=True)))
        held += low <= 0.95 <= high
    return held / studies


def settling(random, effect, studies):
    """Of the studies that five seeds left open, the share that the advised seeds then settled."""

    def compare(gaps):
        return paired(dict(enumerate(gaps)), dict.fromkeys(range(len(gaps)), 0))

    settled = []
    for _ in range(studies):
        gaps = random.normal(effect, 1, 5).tolist()
        if more := compare(gaps).more:
            settled.append(compare([*gaps, *random.normal(effect, 1, more)]).settled)
    return fmean(settled)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=200, help="to simulate; 0 for none")
    args = parser.parse_args()
    random = np.random.default_rng(1)
    populations = {
        "10% lost, even seeds": modelled(random, 0.1, 10),
        "1% lost, uneven seeds": modelled(random, 0.01, 1),
        **{name: simulated(each, args.seeds) for name, each in NETWORKS.items() if args.seeds},
    }
    print("Coverage of the mean / of the paired difference, with", SIZES, "seeds or rounds")
    for name, metric in product(populations, ("delivery", "latency_p95_ms")):
        found = (coverage(random, populations[name], metric, n, args.studies) for n in SIZES)
        cells = [f"{a:7.1%} /{b:6.1%}" for a, b in found]
        wrong = false_verdicts(random, populations[name], metric, args.studies)
        print(f"{name:24}{metric:16}", *cells, f"  false verdicts {wrong:.1%}", flush=True)
    shares = (f"{of_rounds(random, n, args.studies):7.1%}{'':8}" for n in SIZES)
    print(f"{'rounds, 5% lost':24}{'delivery':16}", *shares)
    for effect in (0, 0.5, 1):
        share = settling(random, effect, args.studies)
        print(f"A difference of {effect} deviations: the advised seeds settled {share:.1%}")


if __name__ == "__main__":
    main()
