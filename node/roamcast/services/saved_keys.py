"""The keys of a node's saved state. Each starts with a letter that stands for its layout."""

LEDGER = b"d"  # then an origin: an entry of the node's record of deliveries
NAMED_LEDGER = b"n"  # then an origin and a subscription's name
TAG = b"b"  # the id and tag under which this node last announced a filter
OF_SUBSCRIPTIONS = (LEDGER, NAMED_LEDGER, TAG)

KEPT_EVENT = b"k"  # then its name
RUNNING_TIME = b"t"
TIME_OFF = b"o"
OF_KEPT_EVENTS = (KEPT_EVENT, RUNNING_TIME, TIME_OFF)

COPY = b"c"  # then its name: another node's kept event, which this one carries

SETTINGS = b"s"
PLAN = b"p"  # of the latest trial
