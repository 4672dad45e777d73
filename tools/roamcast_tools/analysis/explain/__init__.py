"""What became of one event, from a finished report.

journeys   the facts, as `--json` gives them
replies    those of a request's replies
wording    the same for people
"""

from roamcast_tools.analysis.explain.journeys import examples, journey
from roamcast_tools.analysis.explain.wording import listing, text

__all__ = ["examples", "journey", "listing", "text"]
