"""Whether a neighbour has gone, judged from its silence and from how long links last here."""

from roamcast.overlay import HOP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour

FAIR = 3 * HOP  # the effort up to which a link counts as a plain hop
_EVEN = 4000  # odds of one to one
_FRAILTY = 12  # routes take the longest links, which break far sooner than the average


def effort(neighbour: "Neighbour") -> int:
    """The transmissions that it takes until one gets there and is heard to, times `HOP`."""
    inbound = neighbour.inbound
    return HOP * 255 * 255 // (inbound * (neighbour.outbound or inbound) + 1)


def luck(neighbour: "Neighbour") -> int:
    """The exchanges in a row that must fail before chance is an unlikely reason."""
    return min(3 * effort(neighbour) // HOP, 8)


class Watch:
    around = b""  # the handles of its own peers
    named = 0  # when it listed them

    def __init__(self, now: int) -> None:
        self.interval = 4000  # within which it promised its next beacon
        self.probes = -1  # left before it is forgotten; negative while it isn't doubted
        self.probed = now
        self.misses = 0  # in a row
        self.judged = now  # when it last answered or missed
        self.failing = now  # since when it has missed
        self.luck = 0  # as it was then

    def gone(self, neighbour: "Neighbour", now: int, lifetime: int) -> int:
        """The chance in percent that it has left, where links last `lifetime` seconds.

        By Bayes' rule. The odds grow with its silence, and each beacon or answer that fails to come
        multiplies them, by less on a link that often loses one anyway.
        """
        silence = now - neighbour.heard
        odds = _FRAILTY * (silence + 50) * (_EVEN // 1000) // lifetime
        loss = min(max(255 - neighbour.inbound, 25), 100)
        for _ in range(min(silence // self.interval, 4)):
            odds = min(odds * 255 // loss, 100 * _EVEN)
        for _ in range(self.misses if neighbour.heard < self.failing else 0):
            odds = min((odds + 1) * 150 // loss, 100 * _EVEN)
        return 100 * odds // (odds + _EVEN)
