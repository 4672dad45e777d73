"""How long to wait for an answer: TCP's retransmission timer (RFC 6298), one for all relays.

An answer takes 2 ms from an idle Pi, ten times that from a board, and longer on a busy channel.
Most timeouts here mean a lost frame and not a late answer, so the first few don't double the wait.
"""

_MARGIN = 7  # ms
_MOST = 400
_QUICK = 4  # retries
_LONGEST = 1000  # ms between later ones


class Patience:
    def __init__(self) -> None:
        self.mean = 0  # in sixteenths of a ms, and 0 until the first answer
        self.deviation = 25 << 4
        self.frame = -1  # when the last one was sent that taught anything: it may hold many events

    def answered(self, sent: int, now: int) -> None:
        """Only for a first try, as the answer to a later one may be to any."""
        if sent != self.frame:
            self.frame = sent
            error = (min(now - sent, _MOST) << 4) - self.mean
            if self.mean:
                self.mean += error >> 3
                self.deviation += (abs(error) - self.deviation) >> 2
            else:
                self.mean, self.deviation = error + 1, error >> 1

    def missed(self, sent: int) -> None:
        """Were every answer too late to be measured, nothing else would lengthen the wait."""
        if sent != self.frame:
            self.frame = sent
            self.deviation = min(self.deviation + (self.deviation >> 5) + 4, _MOST << 3)

    def usual(self) -> int:
        """The ms that an answer takes, if nothing holds it up."""
        return min(self.mean >> 4, 40)

    def ms(self, retries: int, least: int) -> int:
        wait = max(least, min(_MARGIN + (self.mean + 2 * self.deviation >> 4), _MOST))
        return min(wait << max(0, min(retries - _QUICK, 6)), max(wait, _LONGEST))
