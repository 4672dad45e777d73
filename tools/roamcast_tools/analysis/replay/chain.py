"""How the links of one medium come, fade and go: a hidden Markov model of a pair of nodes.

Taking a few frames at their word would flatter a network. A weak link is seen only where it was
lucky, and a router that retries gets through on any share that is a little too high. So a link is
not given one best estimate. Its whole history is drawn from those that could have left its counts.

A pair's state is a level, which both directions share, a skew between them, and whether the level
is rising or falling. Without that last, a drawn link would flicker, and retries profit from every
good moment. How states follow each other is fitted to the run (Baum-Welch), so links switch sharply
or fade slowly as its own did. Histories are drawn by filtering forward and sampling backward.

Arrays have steps of time on their first axis, and pairs on their second.
"""

from typing import NamedTuple

import numpy
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import ndtr

from roamcast_tools.analysis.replay.counts import FAILED, HEARD, MISSED, Numbers

# Both are in standard deviations of fading. Below the margins is no link, and above a perfect one.
_MARGINS = numpy.arange(-3, 3.1, 0.5)
_SKEWS = numpy.array([-2, -1, -0.5, 0, 0.5, 1, 2])
_LEVELS = len(_MARGINS) + 2
_PHASES = 2 * _LEVELS  # each level while rising, and then each while falling
STATES = len(_SKEWS) * _PHASES

_RESKEW = 0.002  # the chance in each step that a pair's skew is drawn anew
_STRONG = 0.9  # of the ceiling; the links that pass more than this measure it
_ROUNDS = 15  # of fitting
_SLIGHT = 1e-6  # no frame's fate is impossible, as a log may be wrong
_MOST_SURPRISE = 30  # that one step may bring, as a logarithm: it keeps products from vanishing

Chances = NDArray[numpy.float32]
States = NDArray[numpy.uint8]


class Chain(NamedTuple):
    start: Numbers
    """The chance of each phase."""
    moves: Numbers
    """From each phase to each, in one step."""
    skews: Numbers
    ceiling: float
    """What collisions and the like leave of a strong link's frames."""

    def shares(self) -> Numbers:
        """For each state, the share of frames that pass there and back."""
        ways = ndtr(_MARGINS[:, None] + _SKEWS[:, None, None] * [1, -1]) * self.ceiling
        padded = numpy.pad(ways, ((0, 0), (1, 1), (0, 0)), constant_values=(0, 1))
        return numpy.tile(padded, (1, 2, 1)).reshape(STATES, 2)

    def histories(self, counts: Numbers, draws: int, random: Generator) -> States:
        """The states in each step, of each pair, in each draw."""
        beliefs, into = self._filtered(self._likelihoods(counts)), self._transitions().T.copy()
        states = numpy.empty((*counts.shape[:2], draws), numpy.uint8)
        onward = numpy.ones((*states.shape[1:], STATES), numpy.float32)
        for step in reversed(range(len(counts))):
            sums = (beliefs[step, :, None] * onward).cumsum(axis=-1)
            picks = random.random(states.shape[1:]) * sums[..., -1]
            states[step] = (sums < picks[..., None]).sum(axis=-1)
            onward = into[states[step]]
        return states

    def refitted(self, counts: Numbers) -> "Chain":
        """One round of expectation and maximisation."""
        transitions = self._transitions()
        beliefs, moved = self._filtered(self._likelihoods(counts)), numpy.zeros((STATES, STATES))
        for step in reversed(range(len(counts) - 1)):  # lets each belief know the later counts too
            surprise = beliefs[step + 1] / (beliefs[step] @ transitions)
            moved += beliefs[step].T @ surprise
            beliefs[step] *= surprise @ transitions.T
        moves = (moved * transitions).reshape((len(_SKEWS), _PHASES) * 2).sum(axis=(0, 2))
        stays = beliefs.mean(axis=0).sum(axis=0).reshape(len(_SKEWS), _PHASES)
        first = beliefs[0].sum(axis=0).reshape(len(_SKEWS), _PHASES)
        # The first guess counts as one observation, so that a tiny run rules nothing out.
        return Chain(
            _normal(first.sum(axis=0) + _GUESS.start),
            _normal(moves + _GUESS.moves),
            _normal(stays.sum(axis=1) + _GUESS.skews),
            self._ceiling(numpy.tensordot(beliefs, counts.astype(numpy.float32), ((0, 1), (0, 1)))),
        )

    def _ceiling(self, counts: Numbers) -> float:
        """`counts` are those that fall to each state."""
        unhindered = self._replace(ceiling=1).shares()
        strong = (unhindered > _STRONG) & (unhindered < 1)
        heard, sent = counts[:, HEARD], counts[:, HEARD] + counts[:, MISSED]
        return min(1, float((heard[strong].sum() + 1) / ((sent * unhindered)[strong].sum() + 1)))

    def _transitions(self) -> Chances:
        reskew = (1 - _RESKEW) * numpy.eye(len(_SKEWS)) + _RESKEW * self.skews
        return numpy.kron(reskew, self.moves).astype(numpy.float32)

    def _likelihoods(self, counts: Numbers) -> Chances:
        shares = self.shares().T.clip(_SLIGHT, 1 - _SLIGHT)
        chances = numpy.empty((counts.shape[-1], STATES))
        chances[HEARD], chances[MISSED], chances[FAILED] = shares, 1 - shares, 1 - shares.prod(0)
        logs: Chances = counts.astype(numpy.float32) @ numpy.log(chances).astype(numpy.float32)
        logs -= logs.max(axis=-1, keepdims=True)
        return numpy.exp(logs.clip(-_MOST_SURPRISE, out=logs), out=logs)

    def _filtered(self, likelihoods: Chances) -> Chances:
        """Turns them, in place, into the chance of each state given the counts so far."""
        expected, transitions = numpy.kron(self.skews, self.start), self._transitions()
        for belief in likelihoods:
            belief *= expected
            belief /= belief.sum(axis=-1, keepdims=True)
            expected = belief @ transitions
        return likelihoods


def fitted(counts: Numbers) -> Chain:
    chain = _GUESS
    for _ in range(_ROUNDS):
        chain = chain.refitted(counts)
    return chain


def _normal(weights: Numbers) -> Numbers:
    shares: Numbers = weights / weights.sum(axis=-1, keepdims=True)
    return shares


def _guess() -> Chain:
    """A link mostly stays as it is, and otherwise mostly goes on by one level."""
    same, up = numpy.eye(_LEVELS), numpy.eye(_LEVELS, k=1)
    moves = numpy.block([[same + 0.1 * up, 0.01 * same], [0.01 * same, same + 0.1 * up.T]]) + 1e-4
    return Chain(_normal(numpy.ones(_PHASES)), _normal(moves), _normal(0.1 ** abs(_SKEWS)), 0.95)


_GUESS = _guess()
