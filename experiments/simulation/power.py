"""The power of a study's comparisons, by subjects and trials.

A few hundred simulated subjects sit every condition once, and are fitted at several lengths.
Studies of each size are then drawn from them, and tested as `analyze` tests them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from engine.arrays import Array, derive_seed, stream
from engine.inference import differences
from engine.inference.differences import Contrast, Estimates
from experiments.config.recipe import Recipe
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.simulation.arms import Arm, arms_of, draw_subjects
from experiments.simulation.jobs import ArmJob
from experiments.simulation.workers import complete, result_of

SIZES = (4, 6, 8, 12, 16, 24, 32)  # subjects in each group
_POOL, _IN_A_JOB = 200, 20  # simulated subjects in each group
_STUDIES = 500  # of each size


@dataclass(frozen=True)
class PowerSettings:
    """The options of `psilab simulate --power`."""

    effects: Mapping[str, float]
    sizes: Sequence[int]
    observers: int | None
    trials: int | None
    seed: int
    cores: int | None
    scheduler: str | None


@dataclass(frozen=True)
class Power:
    """How often one true difference is found.

    Attributes:
        parameter: What differs.
        contrast: Between what.
        difference: Its true mean, second less first.
        found: The share of studies that call it real, with the right sign: (lengths, sizes).
    """

    parameter: str
    contrast: Contrast
    difference: float
    found: Array


@dataclass(frozen=True)
class PowerResults:
    """The power of each true difference, by trials a condition and by subjects."""

    study: Study
    arms: Sequence[Arm]
    lengths: Sequence[int]
    sizes: Sequence[int]
    observers: int
    powers: Sequence[Power]


def simulate_power(study: Study, settings: PowerSettings, folder: Path) -> PowerResults:
    """Simulate the subjects of `simulation.rehearsal`, with checkpoints in `folder`."""
    model, arms = arms_of(study, settings.effects)
    cells, count = [arm.cell for arm in arms], settings.observers or _POOL
    contrasts = {factor: differences.contrasts(cells, [factor]) for factor in cells[0]}
    typical = {p.name: np.array([arm.typical[p.name] for arm in arms]) for p in model.free}
    if not any(
        own @ (c.second - c.first)
        for own in typical.values()
        for cs in contrasts.values()
        for c in cs
    ):
        raise UserError(
            "no parameter differs between the simulated subjects' conditions; make one of "
            "simulation.rehearsal.parameters depend on the condition, or give --effect NAME=SIZE"
        )
    planned = max(sum(study.config.tracks[name].stop.trials for name in arm.tracks) for arm in arms)
    most = settings.trials or 2 * planned
    lengths = tuple(sorted({max(1, most // part) for part in (8, 4, 2, 1)} | {min(planned, most)}))
    truths = draw_subjects(study, model, arms, count, settings.seed)
    jobs = [
        [
            ArmJob(
                Recipe.of(study.with_fixed(arm.values).designs),
                range(start, min(start + _IN_A_JOB, count)),
                most,
                derive_seed(settings.seed, place),
                model.name,
                arm.tracks,
                lengths,
                tuple((k, tuple(v[start : start + _IN_A_JOB].tolist())) for k, v in truth.items()),
            )
            for start in range(0, count, _IN_A_JOB)
        ]
        for place, (arm, truth) in enumerate(zip(arms, truths, strict=True))
    ]
    complete([job for own in jobs for job in own], folder, settings.cores, settings.scheduler)
    found = np.stack(
        [np.concatenate([result_of(job, folder)["estimates"] for job in own]) for own in jobs],
        axis=-1,
    )
    groups = np.unique([arm.group for arm in arms], return_inverse=True)[1]
    powers = []
    for (column, parameter), family in product(enumerate(model.free), contrasts.values()):
        true = np.array([truth[parameter.name].mean() for truth in truths])
        sizes = [typical[parameter.name] @ (c.second - c.first) for c in family]
        if any(sizes):
            values = np.log(found[:, :, column]) if parameter.logarithmic else found[:, :, column]
            tried = product(range(len(lengths)), settings.sizes)
            shares = np.array(
                [
                    _found(values[:, at], groups, n, family, np.sign(sizes), settings.seed)
                    for at, n in tried
                ]
            )
            powers += [
                Power(
                    parameter.name,
                    c,
                    float(true @ (c.second - c.first)),
                    share.reshape(len(lengths), -1),
                )
                for c, size, share in zip(family, sizes, shares.T, strict=True)
                if size
            ]
    return PowerResults(study, arms, lengths, settings.sizes, count, powers)


def _found(
    values: Array, groups: Array, size: int, family: Sequence[Contrast], signs: Array, seed: int
) -> Array:
    """The share of studies that find each contrast, from estimates of shape (subjects, arms)."""
    rng, own = stream(seed, size), np.repeat(np.arange(groups.max() + 1), size)[:, None] == groups
    hits = np.zeros(len(family))
    for _ in range(_STUDIES):
        drawn = np.where(own, values[rng.integers(len(values), size=len(own))], np.nan)
        # With equal trials, the test needs no subject's own interval.
        estimates = Estimates(drawn, drawn * np.nan, drawn * np.nan, np.ones(own.shape))
        means = [
            mean for contrast in family if (mean := differences.difference(estimates, contrast))
        ]
        real = np.array(differences.holm([mean.p for mean in means])) < 0.05
        hits += real & (np.sign([mean.value for mean in means]) == signs)
    return hits / _STUDIES
