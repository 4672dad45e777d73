"""What a node does for whoever operates the network: it reports on itself, and follows trials.

    Agent(node, sensors, saved)

That is all that a host has to do, for the agent runs on the node's timers. `sensors()` gives any of
`free`, `battery`, `volts`, `lat`, `lon` and `log_room`, and the names of the `app` and `image`;
`saved` is what `Node` was given.

Orders come as notices. A new kind of order takes the next topic and a branch in `_obey`; nodes that
don't know the topic still pass it on.
"""

from roamcast.services import saved_keys
from roamcast.services.notices import TOPICS
from roamcast.wire import cbor
from roamcast_runtime.topics import CALL, MARK, PLAN, SET

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from roamcast.node import Node
    from roamcast.services.notices import Notice
    from roamcast_runtime.telemetry import Reporter
    from roamcast_runtime.trial import Trial

# ms after a start in which neighbours can say that the stored plan is stale. If the plan's stack
# is what brought the node down, this is also its chance to hear `stop`.
_LISTEN = 4000
LINGER = 1500  # ms in which to pass `stop` on, which is slower once the stacks differ


class Agent:
    def __init__(
        self,
        node: "Node",
        sensors: "Callable[[], dict[str, Any]]",
        saved: "Iterable[tuple[bytes, bytes]]" = (),
    ) -> None:
        self.node = node
        self.sensors = sensors
        self.started = node.clock.now
        self.reporter: "Reporter | None" = None
        self.trial: "Trial | None" = None
        self.notices = node.notices
        self.notices.on_adopted = self._adopted
        self.app: object = None  # a host sets this, then calls `apply_settings`
        self.stored = self.chosen = b""
        self.delay = _LISTEN
        for key, value in saved:
            if key == saved_keys.PLAN:
                self.stored = value
                self.notices.hear(value)
            elif key == saved_keys.SETTINGS:
                self.chosen = value
        self.delay = 0
        self.apply_settings()

    def apply_settings(self, order: "Notice | None" = None) -> None:
        if order or self.chosen:
            from roamcast_runtime.remote_settings import apply_settings

            apply_settings(self.node, self.app, self.chosen, order, self._choose)

    def save(self, plan: "Notice") -> None:
        """A plan that is over is kept too, to tell a straggler. It costs no more writes."""
        encoded = plan.encode()
        if encoded != self.stored:
            self.stored = self.node.saves[saved_keys.PLAN] = encoded

    def _choose(self, settings: bytes) -> None:
        self.chosen = settings

    def _end_trial(self) -> None:
        self.trial = None

    def _adopted(self, notice: "Notice") -> None:
        # Not at once: the stack that a plan replaces may be in the middle of a frame.
        delay = LINGER if self.trial and notice.topic == PLAN else self.delay
        self.node.clock.after(delay, lambda: self._act(notice))

    def _act(self, notice: "Notice") -> None:
        if notice is not self.notices.table[notice.topic]:
            return
        if notice.topic == PLAN:
            if self.trial:
                self.trial.end()
            self.save(notice)
        try:
            if notice.body and notice.live() and notice.topic < TOPICS:
                self._obey(notice)
        except Exception:  # no order, however wrong, may take the node down
            self.node.drop("bad_notice")

    def _obey(self, notice: "Notice") -> None:
        order = cbor.decode(notice.body)
        if notice.topic >= MARK:
            self.node.note("mark", {"mark": notice.serial, "text": str(order), "age": notice.age()})
        elif notice.topic == PLAN:
            from roamcast_runtime.trial import Trial

            self.trial = Trial(self.node, notice, order, self.save, self._end_trial)
            self.trial.step()
        elif notice.topic >= SET:
            self.apply_settings(notice)
        else:
            from roamcast_runtime.telemetry import Reporter

            self.reporter = self.reporter or Reporter(
                self.node, self.sensors, self.started, lambda: self.trial
            )
            if notice.topic == CALL:
                self.reporter.on_call(notice, order)
            else:
                self.reporter.on_watch(notice, order)
