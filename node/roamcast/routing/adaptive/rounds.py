"""When the quiet gradients are announced: in a slow round, or a quick one if somebody lacks some.

They come in lots, and a round gives each lot its turn.
"""

_PACE = 2  # seconds between turns
_HURRY = 8  # turns a second
_REST = 30  # seconds from the start of a quick round until any other turn
_FRAME = 24  # routes


class Rounds:
    def __init__(self, lots: int) -> None:
        self.lots = lots
        self.turn = 0  # the next one
        self.hurried = False  # whether a quick round has been asked for
        self.left = 0  # turns of the present quick round
        self.seconds = _REST  # since the last one began

    def hurry(self, at_once: bool = False) -> None:
        self.hurried = True
        if at_once:
            self.seconds = _REST

    def tick(self) -> list[int]:
        """The lots whose turn has come this second."""
        self.seconds += 1
        rested = self.seconds >= _REST
        if self.hurried and rested:
            self.hurried, self.left, self.seconds = False, self.lots, 0
        if self.left:
            turns = min(self.left, _HURRY)
            self.left -= turns
        else:
            turns = int(rested and self.seconds % _PACE == 0)
        self.turn += turns
        return [turn % self.lots for turn in range(self.turn - turns, self.turn)]

    def just_hurried(self) -> bool:
        return not self.seconds

    def wait(self, routes: int) -> int:
        """The ms for which a turn may wait to share a frame: in a slow round, until one is full."""
        if self.seconds < _REST:
            return 200
        return 1000 * min(_PACE * self.lots * _FRAME // max(routes, 1), _REST)
