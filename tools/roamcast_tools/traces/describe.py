"""What `roamcast trace` says of a trace. `name` is what to call it in a refusal."""

import math
from collections.abc import Sequence

from roamcast.errors import Refused

from .model import ContactList, Movement, Trace
from .proximity import Contact, Proximity


def facts(
    trace: Trace, name: str, radio_range: float | None, until: float | None
) -> dict[str, object]:
    """Links are counted up to `until`: those of a contact list, or else those within range."""
    found = {"format": trace.format, "nodes": len(trace.nodes)}
    found |= {"start": trace.start, "end": trace.end, **trace.facts}
    until = trace.end if until is None else min(until, trace.end)
    if until < trace.start:
        raise Refused(f"--until {until:g} is before {name} starts, at {trace.start:g} s")
    if isinstance(trace, ContactList):
        found |= _link_counts(trace.contacts, trace.start, until)
    elif radio_range is not None:
        # One step further, so that a jump at `until` itself is seen.
        end = math.nextafter(until, math.inf)
        near = Proximity(_movement(trace, name).tracks, trace.start, end, radio_range)
        found |= _link_counts(near.contacts(), trace.start, until)
    return found


def places(trace: Trace, name: str, seconds: float) -> dict[str, object]:
    tracks = sorted(_movement(trace, name).tracks.items())
    return {str(node): list(track.at(seconds)) for node, track in tracks if track.exists(seconds)}


def _link_counts(contacts: Sequence[Contact], start: float, until: float) -> dict[str, int]:
    times = [time for contact in contacts for time in (contact.start, contact.end)]
    return {
        "links_at_start": sum(each.start <= start < each.end for each in contacts),
        "link_changes": sum(start < time <= until for time in times),
    }


def _movement(trace: Trace, name: str) -> Movement:
    if not isinstance(trace, Movement):
        raise Refused(f"{name} is a {trace.format} trace, which has links but no positions")
    return trace
