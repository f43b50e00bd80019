"""`psilab.simulate`: a simulation's table, for a notebook."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import pandas as pd

from experiments.config.schema.fields import MAX_TRIALS
from experiments.config.schema.models import PosteriorKind
from experiments.errors import UserError, choose_from
from experiments.loading import load_study
from experiments.simulation.request import MAX_SUBJECTS, SimulationRequest
from experiments.simulation.workers import MAX_OBSERVERS, SimulationOptions
from experiments.tasks import TASKS


def simulate(
    config: str | PathLike[str],
    *,
    observers: int | None = None,
    trials: int | None = None,
    method: str | Sequence[str] | None = None,
    track: str | None = None,
    condition: str | None = None,
    power: bool = False,
    effect: Mapping[str, float] | None = None,
    subjects: int | Sequence[int] | None = None,
    posterior: PosteriorKind | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoints: str | PathLike[str] | None = None,
    **task_options: Any,
) -> pd.DataFrame:
    """Try a design on simulated observers, as `psilab simulate` does. Nothing is drawn or kept.

    Args:
        config: The study's YAML file.
        observers: For each true model and method; for power, in each group's pool. By default, as
            many as take about a minute.
        trials: By default, as many as the tracks have; for power, twice that.
        method: Tracks, sessions or rules; by default "adaptive" and "random", or every track of a
            study with one model.
        track: A track to simulate on its own models, beside any `method`.
        condition: The only one to simulate; by default, each that holds a dimension fixed.
        power: Whether to give the power of the study's tests. `effect` and `subjects` imply it.
        effect: By how much a copy of the first condition differs, as `{"threshold": 0.01}`.
        subjects: The numbers in each group whose power is wanted.
        posterior: "grid" or "particles" for every model, whatever the config says.
        seed: Fixes every random number.
        jobs: How many cores to use; by default, all.
        scheduler: The address of a Dask cluster to use in their place.
        checkpoints: A folder in which finished work is kept, so that a long run can go on.
        **task_options: For OPL: `observer`, `blocks`, `dots`, `contrast` and `direction_sd`.

    Returns:
        A row for each method, true model, observer and free parameter. For a surface, a row for
        each method, observer and place. For power, a row for each true effect or pair, number of
        trials and number of subjects. For OPL, a row for each trial of a block.
        docs/how-to/planning.md lists the columns.

    Raises:
        UserError: If the config or an argument is wrong.

    Example:
        >>> table = psilab.simulate("configs/psychometric.yaml", observers=50)
        >>> table.query("name == 'threshold'").plot.scatter("truth", "estimate")
    """
    options = SimulationOptions(
        observers=_whole("observers", observers, 1, MAX_OBSERVERS),
        trials=_whole("trials", trials, 1, MAX_TRIALS),
        seed=_whole("seed", seed, 0) or 0,
        cores=_whole("jobs", jobs, 1),
        scheduler=scheduler,
    )
    if posterior not in (None, *get_args(PosteriorKind)):
        remedy = choose_from(str(posterior), get_args(PosteriorKind))
        raise UserError(f"there is no posterior {posterior}; {remedy}")
    request = SimulationRequest(
        options=options,
        methods=[str(name) for name in _each(method)],
        track=track,
        condition=condition,
        posterior=posterior,
        power=power,
        effects=_effects(effect or {}),
        subjects=[_whole("subjects", size, 2, MAX_SUBJECTS) or 0 for size in _each(subjects)],
        task_options={name: _task_option(name, value) for name, value in task_options.items()},
    )
    study = load_study(Path(config), posterior)
    tables = []
    with TemporaryDirectory() as scratch:
        for outcome in request.outcomes(study, Path(checkpoints or scratch)):
            tables.append(pd.DataFrame(outcome.table()))
            if outcome.condition:
                tables[-1].insert(0, "condition", outcome.condition)
            for caution in outcome.cautions:
                warnings.warn(caution, stacklevel=2)
    return pd.concat(tables, ignore_index=True)


def _each(given: Any) -> list[Any]:
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [one for one in several if one is not None]


def _whole(name: str, value: Any, least: float, most: float = math.inf) -> int | None:
    if value is None:
        return None
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        limits = f"from {least:,} to {most:,}" if most < math.inf else f"of {least} or more"
        raise UserError(f"{name}={value!r}: give a whole number {limits}")
    return int(value)


def _effects(given: Any) -> dict[str, float]:
    if not (isinstance(given, Mapping) and all(isinstance(v, Real) for v in given.values())):
        raise UserError('effect takes each parameter with a number, as {"threshold": 0.01}')
    return {name: float(size) for name, size in given.items()}


def _task_option(name: str, value: Any) -> Any:
    """Hold a task's option to the type and the limits that it has on the command line."""
    simulations = [task.custom_simulation for task in TASKS.values() if task.custom_simulation]
    known = {key: option for each in simulations for key, option in each.options.items()}
    if name not in known:
        raise UserError(f"simulate has no argument {name}")
    kinds, option = get_args(known[name])
    if int in get_args(kinds):
        return _whole(name, value, option.min, option.max)
    if value is None or str in get_args(kinds):
        return None if value is None else str(value)
    if not (isinstance(value, Real) and option.min <= value <= option.max):
        raise UserError(f"{name}={value!r}: give a number from {option.min:g} to {option.max:g}")
    return float(value)
