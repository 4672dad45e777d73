"""What the driver's optional parts know of it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Protocol

    from roamcast.node import Node
    from roamcast.services.subscriptions import Delivery

    class Sink(Protocol):
        def put(self, delivery: Delivery) -> None: ...

    class Driving(Protocol):
        node: Node
        clock: Callable[[], int]
        sinks: dict[int, Sink]
        before_publish: Callable[[], object] | None

        def wake(self) -> None: ...

        def flush(self) -> None: ...


# Room can come from time passing alone, so a waiting publish asks again rather than being told.
RETRY_MS = 20
HURRIED_MS = 2  # for what must find room before the plain publishes do
