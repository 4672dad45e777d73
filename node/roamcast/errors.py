"""What the core and its hosts raise. Anything else that the core raises is a bug."""


class Refused(ValueError):
    """A caller's input is wrong or past a limit; the message says which, for a user to read."""


class NoSubscriber(Refused):
    """No node is known to subscribe to a request, so it wasn't sent."""


class Malformed(ValueError):
    """Bytes from the air or from storage don't follow their format."""


class Busy(Exception):
    """There is no room for another event now. Nothing was accepted: try again later."""


class NoReply(Exception):
    """No reply to a request came within its timeout. It may have been carried out all the same."""
