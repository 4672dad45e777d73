"""SQL for the parts of a frame's id, NODE-BOOT-LINK-COUNTER, or of the first few of them.

These run for each frame, so none uses `split_part`, which compiles a pattern every time.
"""

COUNTER = "try_cast(substring_index(frame, '-', -1) AS long)"


def sender(frame: str) -> str:
    return f"try_cast(substring_index({frame}, '-', 1) AS long)"


def sender_boot(frame: str) -> str:
    return f"substring_index(substring_index({frame}, '-', 2), '-', -1)"


def port(frame: str) -> str:
    """The link's index on the sender."""
    return f"try_cast(substring_index(substring_index({frame}, '-', 3), '-', -1) AS int)"
