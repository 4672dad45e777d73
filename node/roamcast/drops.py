"""Every reason under which a drop is counted. Nothing on a board imports this."""

REASONS = {
    # Frames
    "stranger": "Sender not admitted yet; a few are normal",
    "replay": "Frame already taken",
    "other_key other_version other_stack": "Frame from another network, or damaged",
    "malformed": "Frame or message breaks the format",
    "neighbours_full": "No room for the sender, or its peers under `mpr` or `smf`",
    "send_failed receive_failed radio_overrun": "The interface failed, or had no room",
    # Messages and events
    "unknown_kind other_overlay other_recovery": "From another protocol or a later release",
    "queue_full custody_full transfers_full": "Overload; `adaptive` retries",
    "expired": "Past its `expires`, its timeout or its lifetime, or too many hops",
    "superseded": "A newer `latest` event replaced it",
    "values_full": "A subscription forgot a `latest` name, so may miss a value or get an older one",
    "displaced": "An urgent event took its place in a full table",
    "too_large": "Over this node's limit",
    "incomplete": "Fragments stopped coming",
    "no_neighbour no_route": "Alone, or no way to a subscriber in time",
    "broken_path": "A receipt, reply, request or repair lost its next hop",
    "too_late publishers_full": "Past a limit of promise 1",
    "forgotten": "A filter arrived too late for it",
    "subscribers_full": "No room for a subscriber, whose events go by chance instead",
    "stopped": "The node stopped before anybody took it",
    "unclaimed kept_full": "A kept event expired, or was evicted, without a due receipt",
    "copy_expired copy_evicted": "A carrier gave up a copy; its publisher still answers for it",
    "slow_subscriber subscription_full": "A plain subscriber lagged, or a named one was full",
    "not_stored": "Disk full; the sender still holds it",
    "files_full": "No room for another file or receiver; whoever asked or offered tries again",
    "bad_file": "A file didn't match its hash, and was fetched again or given up",
    # The other stacks
    "channel_closed channel_failed": "A reliable channel wasn't open, or ten tries failed",
    "patterns_full": "A pattern was widened to all events",
    "pending_full": "The oldest waiting repair ended early",
    "slot_full": "Over 126 next hops or 41 patterns",
    "buffer_full": "`mpl` gave up an event that it was still repeating",
    "ttl": "A hop limit of `semiprobabilistic`",
    "branches_full": "`filter-propagation` forgot a publisher",
    "cycle": "`witree` broke a cycle",
    "key_clash": "Another `dhtree` node has this key, or other `bits`",
    "unanswered calls_full": "An overlay's request got no answer, or no room",
    "build_full": "A `multipath` build overflowed, and began again",
    "families_full traces_full": "Discovery forgot a landmark, or skipped a traceroute",
    "digest_full losses_full": "A recovery had too much to list or remember",
    "recovery_busy": "A large answer was still under way",
    "unrecovered": "A recovery gave up",
    # A leaf's parent
    "leaves_full reading_refused": "No room for a leaf, or a reading, which the leaf retains",
    "leaf_filter": "A leaf's filter was refused",
    "leaf_request": "A request matched a leaf's filter, and a leaf can't reply",
    "mailbox_full leaf_gone": "A leaf's event gave way to a newer one, or the leaf vanished",
    # The host
    "bad_state bad_notice bad_plan": "Unusable stored record, notice or trial plan",
    "low_memory": "A board was short of heap, and refused or gave up an event or a frame",
    "log_failed": "A board couldn't write its log",
    "report_failed unpublished": "Telemetry or a trial's event met a busy node or failed sensor",
}

# For each of the journal's `TABLES`: what follows when it is full, and what to do.
WHEN_FULL = {
    "subscribers": (
        "Events for the subscribers left out are flooded, which costs airtime and has no retries"
        " at each hop.",
        "Use shorter filters, or nodes with more memory.",
    ),
    "neighbours": (
        "Further nodes in range are ignored, so routes may be longer.",
        "If events are lost, spread the nodes out or lower their power.",
    ),
    "publishers": (
        "Events from further publishers are refused, and each reboot counts as a new publisher.",
        "Look for a node that keeps rebooting, or use a Linux node, which holds more than a board.",
    ),
    "kept": (
        "Kept events are evicted before every subscriber has them.",
        "Bring absent subscribers into range, or publish fewer kept events.",
    ),
    "leaves": (
        "Further leaves get no answer, and need another parent.",
        "Add a node within their range.",
    ),
    "patterns": (
        "Further filters are widened to all events, which costs airtime.",
        "Use fewer different filters, or the `adaptive` stack.",
    ),
    "subscription": (
        "A named subscription has no room: live events are lost, and kept ones wait at their"
        " publishers.",
        "Start its reader, raise `--hold`, or end it with `roamcast sub --forget`.",
    ),
}


def explain_full(table: str, where: str) -> str:
    """A warning for people. A node of a later release may name a table that this one lacks."""
    return " ".join([f"The {table} table is full on {where}.", *WHEN_FULL.get(table, ())])
