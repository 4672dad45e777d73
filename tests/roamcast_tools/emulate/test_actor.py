"""An actor whose node is busy, on a clock that never waits."""

import asyncio
from types import SimpleNamespace

from plans import Fixed, plan_of
from roamcast.errors import Busy
from roamcast_tools.emulate.daemon_actor import DaemonActor
from roamcast_tools.emulate.load import Load
from roamcast_tools.observe import Observer, Run
from roamcast_tools.scenario import Publish


class Instant:
    t = 0

    def now(self):
        return self.t

    async def until(self, at):
        self.t = max(self.t, at)
        return True


def test_events_that_wait_hold_up_no_urgent_one_and_are_given_up_at_the_end():
    clock, accepted = Instant(), []

    async def publish(attrs, keep, wait, urgent, expires, latest):
        if not (urgent or 500 <= clock.t < 600):
            raise Busy
        accepted.append((clock.t, attrs["n"], expires))
        return f"e{attrs['n']}"

    kinds = [{"expires": 2000}, {"latest": "x"}, {"latest": "x"}, {"urgent": True}]
    events = [Publish(100 * n, 0, {"n": n}, **options) for n, options in enumerate(kinds)]
    events.append(Publish(700, 0, {"n": 4}))
    observer = Observer(Run("hand", "flood", 1, "emulate", 0, 1000, 2000))
    daemon = SimpleNamespace(client=SimpleNamespace(publish=publish))
    stage = SimpleNamespace(clock=clock, observer=observer)
    actor = DaemonActor(plan_of(Fixed(radio=[(0, 1)]), []).nodes[0], events, stage, daemon, None)
    actor.boot = "a"
    asyncio.run(actor.perform(Load().actions))
    assert accepted == [(300, 3, 0), (500, 0, 1.5), (500, 2, 0)]
    assert (observer.finish()["unpublished"], clock.t) == (2, 1000)
