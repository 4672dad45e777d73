"""A relay sends a receipt once more, unless it hears the next node pass it on.

With one try at each hop, most receipts die on a long path, and each costs its event another
journey. In a large fleet those journeys are load enough to lose yet more receipts. A publisher
passes nothing on, so the last relay always sends two.
"""

from roamcast.wire.kinds import RECEIPT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.clock import Clock
    from roamcast.limits import Limits
    from roamcast.link import Link, Message

    SendAlong = Callable[[bytes, int, bytes], list[Message]]

_SUBJECT = 16  # bytes at the start of a receipt: the subscriber's tag, and the events' origin
_WAIT = (60, 100)  # ms for a board to pass it on, beside the time on the air


class _Watch:
    passed_on = False

    def __init__(self, path: bytes, receipt: bytes, messages: "list[Message]") -> None:
        self.path = path
        self.receipt = receipt
        self.messages = messages


class SecondTry:
    def __init__(self, limits: "Limits", clock: "Clock", send_along: "SendAlong") -> None:
        self.limits = limits
        self.clock = clock
        self.send_along = send_along
        # The newest of each subject. An older one, come late, would tell of a new subscription.
        self.watched: dict[bytes, _Watch] = {}

    def relay(self, path: bytes, receipt: bytes, link: "Link") -> None:
        """`link` is the one that it came by, and most likely leaves by."""
        limits, subject = self.limits, receipt[:_SUBJECT]
        before = self.watched.get(subject)
        if before and before.receipt == receipt:  # the node before us didn't hear us pass it on
            return
        messages = self.send_along(path, RECEIPT, receipt)
        if before or len(self.watched) < limits.custody:
            watch = self.watched[subject] = _Watch(path, receipt, messages)
            turn = link.spacing + link.cost_us(len(receipt), limits.airtime_percent) // 1000
            self.clock.after(self.clock.between(*_WAIT) + 2 * turn, lambda: self._review(watch))

    def overhear(self, receipt: bytes) -> None:
        if watch := self.watched.get(receipt[:_SUBJECT]):
            watch.passed_on = True

    def _review(self, watch: _Watch) -> None:
        subject = watch.receipt[:_SUBJECT]
        if self.watched.get(subject) is watch:
            del self.watched[subject]
            left = any(not message.waiting() for message in watch.messages)
            if left and not watch.passed_on:
                self.send_along(watch.path, RECEIPT, watch.receipt)
