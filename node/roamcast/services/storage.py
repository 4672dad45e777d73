"""Whether the host has stored what the core asked it to, and the messages that depend on that."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.link import Message


class Storage:
    def __init__(self, node: "Context") -> None:
        self.node = node
        self.working = True  # all saves so far are stored
        self.promises: "list[Message]" = []  # they say that something is

    def promise(self, messages: "list[Message]") -> None:
        """Takes waiting messages that may leave only once the saves so far are stored."""
        self.promises = [each for each in self.promises if each.waiting()] + messages

    def report(self, stored: bool) -> None:
        for message in () if stored else self.promises:
            message.withdraw()
            self.node.drop("not_stored")
        self.promises = []
        self.working = stored
