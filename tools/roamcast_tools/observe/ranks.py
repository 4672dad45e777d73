"""The rule for every percentile of a result."""

from collections.abc import Callable


def by_nearest_rank(count: int, at_rank: Callable[[int], int | None]) -> dict[str, int | None]:
    """So each is one of the values. `at_rank` gives them in order, counting from 0."""
    return {f"p{p}": at_rank((p * count - 1) // 100) if count else None for p in (50, 95, 99)}
