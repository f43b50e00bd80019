"""The orders in which subjects may do a study's sessions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import permutations

from experiments.config.procedure import ProcedureConfig

Order = tuple[str, ...]


def balanced_latin_square(items: Sequence[str]) -> list[Order]:
    """Williams's design: each item takes each place, and follows each other, equally often."""
    count = len(items)
    first = [(place + 1) // 2 * (1 if place % 2 else -1) for place in range(count)]
    rows = [tuple(items[(index + row) % count] for index in first) for row in range(count)]
    return rows + [row[::-1] for row in rows] if count % 2 and count > 1 else rows


def orders(config: ProcedureConfig) -> list[Order]:
    plan = config.counterbalancing
    if plan is None:
        return [tuple(config.sessions)]
    moving = [name for name in config.sessions if name in (plan.sessions or config.sessions)]
    arrangements: Iterable[Sequence[str]] = plan.orders
    if plan.method != "listed":
        arrange = permutations if plan.method == "permutations" else balanced_latin_square
        arrangements = arrange(moving)
    return [
        tuple(next(queue) if name in moving else name for name in config.sessions)
        for queue in map(iter, arrangements)
    ]


def least_used(available: Sequence[Order], taken: Iterable[Order]) -> Order:
    uses = Counter(taken)
    return min(available, key=lambda order: uses[order] / available.count(order))
