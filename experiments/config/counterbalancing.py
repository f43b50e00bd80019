"""How subjects are spread over groups, orders of sessions, and orders of blocks."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import permutations

import numpy as np

from experiments.config.schema.sessions import Blocks
from experiments.config.schema.study import StudyConfig

Order = tuple[str, ...]


def balanced_latin_square(items: Sequence[str]) -> list[Order]:
    """Williams's design: each item takes each place, and follows each other, equally often."""
    count = len(items)
    first = [(place + 1) // 2 * (1 if place % 2 else -1) for place in range(count)]
    rows = [tuple(items[(index + row) % count] for index in first) for row in range(count)]
    return rows + [row[::-1] for row in rows] if count % 2 and count > 1 else rows


def orders(config: StudyConfig, group: str | None = None) -> list[Order]:
    """List the orders of sessions that a group's subjects may get."""
    plan, sessions = config.counterbalancing, config.sessions_of(group)
    moving = [name for name in sessions if plan and name in (plan.sessions or sessions)]
    if plan is None or not moving:
        return [tuple(sessions)]
    listed = [[name for name in order if name in moving] for order in plan.orders]
    return [
        tuple(next(queue) if name in moving else name for name in sessions)
        for queue in map(iter, listed or _arrangements(plan.method, moving))
    ]


def least_used(available: Sequence[Order], taken: Iterable[Order]) -> Order:
    """Pick the first of the orders that have been given least, for how often they are listed."""
    uses = Counter(taken)
    return min(available, key=lambda order: uses[order] / available.count(order))


def block_order(
    blocks: Blocks, conditions: Sequence[str], rotation: int, rng: np.random.Generator
) -> list[str]:
    """Give each block's condition. Each round takes the next arrangement, from `rotation` on."""
    if blocks.order == "random":
        return [
            conditions[i] for _ in range(blocks.rounds) for i in rng.permutation(len(conditions))
        ]
    rows = (
        [tuple(conditions)]
        if blocks.order == "written"
        else _arrangements(blocks.order, conditions)
    )
    return [name for turn in range(blocks.rounds) for name in rows[(rotation + turn) % len(rows)]]


def randomised_group(
    config: StudyConfig, taken: Iterable[str | None], rng: np.random.Generator
) -> str:
    """Draw one of the places that are left in the current block of subjects."""
    counts = Counter(taken)
    members = np.array([counts[name] for name in config.groups])
    left = np.maximum((members.min() // config.group_block + 1) * config.group_block - members, 0)
    return list(config.groups)[rng.choice(len(left), p=left / left.sum())]


def _arrangements(method: str, items: Sequence[str]) -> list[Order]:
    return list(permutations(items)) if method == "permutations" else balanced_latin_square(items)
