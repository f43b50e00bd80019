"""How subjects are spread over groups, orders of sessions, and orders of blocks."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import permutations

import numpy as np

from experiments.config.schema.sessions import Blocks
from experiments.config.schema.study import StudyConfig

Order = tuple[str, ...]


def balanced_latin_square(items: Sequence[str]) -> list[Order]:
    """List orders in which each item takes each place, and follows each other, equally often.

    This is Williams's design. An odd number of items needs each order reversed too.
    """
    count = len(items)
    # 0, 1, −1, 2, −2, …
    first = [(place + 1) // 2 if place % 2 else -place // 2 for place in range(count)]
    rows = [tuple(items[(index + row) % count] for index in first) for row in range(count)]
    if count % 2 and count > 1:
        rows += [row[::-1] for row in rows]
    return rows


def orders(config: StudyConfig, group: str | None = None) -> list[Order]:
    """List the orders of sessions that a group's subjects may get.

    A session that is not counterbalanced keeps its place in every order.
    """
    scheme = config.counterbalancing
    sessions = config.sessions_of(group)
    if scheme is None:
        return [tuple(sessions)]
    balanced = [name for name in sessions if name in (scheme.sessions or sessions)]
    if not balanced:
        return [tuple(sessions)]
    result = []
    for arrangement in scheme.orders or _arrangements(scheme.method, balanced):
        in_turn = (name for name in arrangement if name in balanced)
        result.append(tuple(next(in_turn) if name in balanced else name for name in sessions))
    return result


def least_used(available: Sequence[Order], taken: Iterable[Order]) -> Order:
    """Pick the first of the orders that have been given least, for how often they are listed."""
    uses = Counter(taken)
    return min(available, key=lambda order: uses[order] / available.count(order))


def block_order(
    blocks: Blocks, conditions: Sequence[str], rotation: int, rng: np.random.Generator
) -> list[str]:
    """Give the condition of each block of a session.

    Args:
        blocks: Says how many rounds there are, and how each is ordered.
        conditions: Each has one block in every round.
        rotation: The index of the first round's arrangement. Each later round takes the next.
        rng: Shuffles the rounds, if their order is random.
    """
    if blocks.order == "written":
        return list(conditions) * blocks.rounds
    if blocks.order == "random":
        shuffles = [rng.permutation(len(conditions)) for _ in range(blocks.rounds)]
        return [conditions[index] for shuffle in shuffles for index in shuffle]
    rows = _arrangements(blocks.order, conditions)
    return [name for turn in range(blocks.rounds) for name in rows[(rotation + turn) % len(rows)]]


def randomised_group(
    config: StudyConfig, taken: Iterable[str | None], rng: np.random.Generator
) -> str:
    """Draw a new subject's group, by block randomisation.

    Args:
        config: Has the groups, and `group_block`: the places that each has in a block of subjects.
        taken: The group of each subject so far.
        rng: Draws one of the places that are left in the current block.
    """
    counts = Counter(taken)
    sizes = np.array([counts[name] for name in config.groups])
    size_after_block = (sizes.min() // config.group_block + 1) * config.group_block
    places_left = np.maximum(size_after_block - sizes, 0)
    return list(config.groups)[rng.choice(len(sizes), p=places_left / places_left.sum())]


def _arrangements(method: str, items: Sequence[str]) -> list[Order]:
    return list(permutations(items)) if method == "permutations" else balanced_latin_square(items)
