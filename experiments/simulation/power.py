"""`psilab simulate --power`: the power of a study's tests, by subjects and trials.

Hundreds of simulated subjects sit every cell of the design once, and are estimated at several
lengths: `model_power` fits them, and `measure_power` takes the measures that need no model. Studies
of each size are then drawn from them here, and tested by the analysis's own code.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from engine.arrays import Array, stream
from engine.group.censored import ALPHA
from engine.group.contrasts import Effect
from experiments.analysis.group import GroupEstimates, group_estimates
from experiments.analysis.layout import Layout
from experiments.analysis.rows import Difference, Quantity, SubjectEstimate
from experiments.config.study import Study
from experiments.cores import in_order
from experiments.simulation.workers import SimulationOptions

SIZES = (4, 6, 8, 12, 16, 24, 32)  # subjects in each group
DIVISORS = (8, 4, 2, 1)  # of the most trials, for the lengths that are tried
POOL_LIMITS = (200, 2000)  # simulated subjects in each group, by default
_STUDIES = 400  # of each size, at most
Pool = Sequence[Sequence[SubjectEstimate]]  # the estimates of each of one group's subjects


@dataclass(frozen=True)
class Power:
    """How often one true effect, or one true difference between two cells, is found.

    Attributes:
        truth: The true values of the quantity, as the analysis would arrange them.
        test: The effect, or the pair of cells.
        size: Its true ratio, difference or slope; NaN if no one number gives it.
        share_found: Of the studies, which call it clear and have any sign right: (lengths, sizes).
    """

    truth: GroupEstimates
    test: Effect | Difference
    size: float
    share_found: Array


@dataclass(frozen=True)
class PowerResults:
    """The power of each true effect and difference, in a model's parameters or in measures.

    Attributes:
        study: What was simulated.
        layout: The factors that the analysis compares.
        groups: How many groups of subjects there are.
        observers: How many simulated subjects each group has.
        lengths: The numbers of trials that were tried.
        trials_are: What those count, such as "a condition".
        sizes: The numbers of subjects in each group that were tried.
        powers: The effects of every quantity, and then the pairs.
        cautions: What makes the simulated study unlike the real one.
        method: How the subjects were simulated and estimated, for the Methods text.
    """

    study: Study
    layout: Layout
    groups: int
    observers: int
    lengths: Sequence[int]
    trials_are: str
    sizes: Sequence[int]
    powers: Sequence[Power]
    cautions: Sequence[str]
    method: str

    def standard_error(self, size: int) -> float:
        """Give the most by which chance moves the power for `size` subjects, as a standard error.

        Every study is drawn from one pool of subjects, whose own mean effect is off by chance. That
        shifts each study's test statistic by √(size / pool), and a power of ½ by 0.4 times as much.
        """
        return min(0.5, float(np.sqrt(0.16 * size / self.observers + 0.25 / _STUDIES)))


def with_shares_found(
    true: Mapping[Quantity, Sequence[Power]],
    pools: Mapping[Quantity, Sequence[Sequence[Pool]]],
    layout: Layout,
    sizes: Sequence[int],
    options: SimulationOptions,
) -> list[Power]:
    """Draw studies from simulated subjects, and count how many find each true effect.

    Args:
        true: Each quantity's true effects and pairs.
        pools: Each quantity's estimates: for each number of trials, a pool for each group.
        layout: The factors that the analysis compares.
        sizes: The numbers of subjects in each group to try.
        options: Has the seed and the cores.

    Returns:
        The same effects with their `share_found`, and then the pairs.
    """
    tasks = []
    for quantity, tests in true.items():
        wanted = {_key(power.test): power.size for power in tests}
        for groups in pools[quantity]:
            work = partial(_share_found, groups, quantity, layout, wanted, options.seed)
            tasks += [partial(work, size) for size in sizes]
    shares = iter(in_order("Studies of each size", tasks, options.cores))
    powers = []
    for quantity, tests in true.items():
        found = np.array([[next(shares) for _ in sizes] for _ in pools[quantity]])
        powers += [replace(p, share_found=found[..., place]) for place, p in enumerate(tests)]
    return sorted(powers, key=lambda power: isinstance(power.test, Difference))


def no_effect(quantity: Quantity) -> float:
    """Give the ratio or the difference of two equal values."""
    return 1 if quantity.log else 0


def _share_found(
    pools: Sequence[Pool],
    quantity: Quantity,
    layout: Layout,
    true_sizes: Mapping[tuple[str, ...], float],
    seed: int,
    subjects: int,
) -> Array:
    """The share of studies, with so many subjects in each group, that find each true effect."""
    rng = stream(seed, subjects)
    null = no_effect(quantity)
    found = dict.fromkeys(true_sizes, 0)
    for studies in range(1, _STUDIES + 1):
        drawn = [pool[one] for pool in pools for one in rng.integers(len(pool), size=subjects)]
        rows = [SubjectEstimate(str(n), *row[1:]) for n, own in enumerate(drawn) for row in own]
        for study in group_estimates([quantity], rows, layout):
            tests = [(_key(effect), test.estimate, test.p) for effect, test in study.effects]
            tests += [(_key(pair), pair.estimate, pair.adjusted_p) for pair in study.differences]
            for key, size, p in tests:
                # An effect with no single size has NaN for one, and so no sign to get wrong.
                if key in found and p < ALPHA and not (size - null) * (true_sizes[key] - null) < 0:
                    found[key] += 1
        # A power near 0 or 1 is soon known as well as one of ½ ever will be. Two more studies of
        # each outcome keep a short run of luck from ending it (Agresti & Coull, 1998).
        shares = [(count + 2) / (studies + 4) for count in found.values()]
        if all(share * (1 - share) / studies <= 0.25 / _STUDIES for share in shares):
            break
    return np.array([count / studies for count in found.values()])


def _key(test: Effect | Difference) -> tuple[str, ...]:
    if isinstance(test, Effect):
        return (test.name,)
    return (test.factor, test.first, test.second, *test.cell.values())
