"""The power of the tests of measures, from simulated subjects who sit the study's own trials."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from engine.arrays import derive_seed
from experiments.analysis.group import GroupEstimates, group_estimates
from experiments.analysis.layout import Layout
from experiments.analysis.measures_of_study import plan_of, study_measures
from experiments.analysis.rows import Quantity, SubjectEstimate
from experiments.config.observers import ObserverChoice
from experiments.config.schema.sessions import Estimate
from experiments.config.serialised import CODE
from experiments.config.study import Study
from experiments.cores import in_order
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.presentation.no_display import PerfectDisplay
from experiments.session.plan import Plan
from experiments.session.planning import example_plan
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.power import (
    DIVISORS,
    POOL_LIMITS,
    Pool,
    Power,
    PowerResults,
    with_shares_found,
)
from experiments.simulation.rehearsal import StudyToLoad
from experiments.simulation.workers import SimulationOptions
from experiments.storage.headers import Row, Value
from experiments.trials.observers import observed_answers
from experiments.trials.track_schedule import schedule_for

_TRUE_P = 0.001  # in all the simulated subjects together, below which an effect is taken as true
_REFRESH_HZ = 60.0
_SITTINGS = "sittings needed"  # a column: how much of the planned study it takes to reach a trial
_MOST_MISSED = 3  # times the planned trials, after which a simulated session is given up
_Estimated = tuple[Layout, list[Quantity], list[SubjectEstimate]]


def has_measures(study: Study) -> bool:
    """Say whether psilab shows a study's trials, and its analysis has measures."""
    if study.task is None or study.task.custom_analysis:
        return False
    return bool(plan_of(study, study.config.analysis).names)


def measure_power(
    study: Study, options: SimulationOptions, folder: Path, sizes: Sequence[int]
) -> PowerResults | None:
    """Find how often the subjects of `simulation.rehearsal` would show each effect on a measure.

    Args:
        study: One that `has_measures`.
        options: Its `observers` are the subjects from whom studies are drawn, in each group, and
            its `trials` are the most that one of them does in all.
        folder: For checkpoints. What is there already is not simulated again.
        sizes: The numbers of subjects in each group to try.

    Returns:
        The powers; None if no measure differs between cells.

    Raises:
        UserError: If the subjects do not suit the study.
    """
    SimulatedPopulation(study).check_rehearsal()
    groups = list(study.config.groups or [None])
    planned = max(sum(schedule_for(plan).left for plan in _plans(study, g)) for g in groups)
    most = options.trials or 2 * planned
    lengths = sorted({max(1, most // part) for part in DIVISORS} | {min(planned, most)})
    count = options.observers or POOL_LIMITS[0]
    to_load = StudyToLoad.of(study)
    sit = partial(_subject_trials, to_load, options.seed, math.ceil(most / planned))
    recipe = (study.config.model_dump_json(), study.designs.sources, CODE, sit.args[1:])
    name = hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
    tasks = [
        partial(_kept, folder / f"{name}-{n}.json", partial(sit, groups[n % len(groups)], n))
        for n in range(count * len(groups))
    ]
    table = pd.concat(in_order("Simulated subjects", tasks, options.cores), ignore_index=True)
    parts = [table[table[_SITTINGS] <= length / planned + 1e-9] for length in lengths]
    tasks_by_length = [partial(_estimated, to_load, part) for part in parts]
    found = in_order("Their measures", tasks_by_length, options.cores)
    layout, quantities, estimates = found[-1]
    true = {}
    for truth in group_estimates([q for q in quantities if q.worded], estimates, layout):
        if tests := _clear_tests(truth):
            true[truth.quantity] = tests
    if not true:
        return None
    pools = {q: [_pools(rows, q, count, len(groups)) for _, _, rows in found] for q in true}
    powers = with_shares_found(true, pools, layout, sizes, options)
    method = (
        "They answered the study's own trials, and repeated each session to give lengths beyond "
        "the planned one. A shorter length kept the same proportion of every condition's trials. "
        "Their measures were computed as in the analysis, but no one was excluded for their "
        f"answers. An effect was taken as true if it had p < {_TRUE_P:g} in all of them together, "
        "at the greatest length, and its stated size is the one found there."
    )
    parts_said = (list(_cautions(study)), method)
    return PowerResults(
        study, layout, len(groups), count, lengths, "per subject", sizes, powers, *parts_said
    )


def _plans(study: Study, group: str | None) -> list[Plan]:
    session_days = study.table.session_days()
    return [example_plan(study, group, *day) for own, day in session_days if own == group]


def _kept(path: Path, work: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Read a table from its checkpoint, or else make it and keep it there."""
    try:
        return pd.DataFrame(json.loads(path.read_bytes()), dtype=object)
    except (OSError, ValueError):  # it is not there yet, or it is damaged
        table = work()
    write_whole(path, json.dumps(table.to_dict("list")))
    return table


def _subject_trials(
    to_load: StudyToLoad, seed: int, sittings: int, group: str | None, subject: int
) -> pd.DataFrame:
    """The analysed trials of one subject, who sits every session so many times."""
    study = to_load.load()
    population = SimulatedPopulation(study, seed)
    tables = []
    for place, plan in enumerate(_plans(study, group)):
        cells = [row.cell for row in study.table.rows_of(group, plan.name, plan.day)]
        observer = population.observer(subject, cells)
        for sitting in range(sittings):
            its_seed = derive_seed(seed, subject, place, sitting)
            seeded = replace(plan, seed=its_seed, observer=observer.seeing, rotation=subject)
            table = pd.DataFrame(_session_trials(seeded, observer), dtype=object)
            series = table.groupby(
                [table.get(k, np.zeros(len(table))) for k in ("condition", "track")]
            )
            share = (series.cumcount() + 1) / series["valid"].transform("size")
            names = {"subject": str(subject), "session": plan.name, _SITTINGS: sitting + share}
            tables.append(table.assign(**names))
    return pd.concat(tables)


def _session_trials(plan: Plan, observer: ObserverChoice) -> Iterator[dict[str, Value]]:
    schedule = schedule_for(plan)
    display = PerfectDisplay(_REFRESH_HZ, now=0)
    most = _MOST_MISSED * schedule.left + 1000
    for number in range(1, most):
        if schedule.at_rest and not schedule.left:
            return
        trial = schedule.next_trial(number).with_starts(plan.trial_seed(number))
        answers = observed_answers(observer, plan, schedule, trial, number, _REFRESH_HZ)
        cells = {**trial.columns, **display.play(trial, answers)[0]}
        row = Row.of(cells | {"trial": number, "sitting": 1})
        schedule.learn(row)
        if row.valid and row.trial_type == "main":
            yield cells
    raise UserError(
        f"a simulated subject had not finished session {plan.name} after {most:,} trials; let them "
        "answer in time, and well enough to pass any practice"
    )


def _estimated(to_load: StudyToLoad, table: pd.DataFrame) -> _Estimated:
    study = to_load.load()
    # The config's choice of subjects is of real ones.
    measured = study_measures(
        study, table, study.config.analysis.model_copy(update={"exclude": {}})
    )
    assert measured
    return measured.layout, measured.quantities, measured.estimates


def _clear_tests(truth: GroupEstimates) -> list[Power]:
    unknown = np.empty(0)
    effects = [
        Power(truth, e, test.estimate, unknown) for e, test in truth.effects if test.p < _TRUE_P
    ]
    pairs = [pair for pair in truth.differences if pair.adjusted_p < _TRUE_P]
    return effects + [Power(truth, pair, pair.estimate, unknown) for pair in pairs]


def _pools(
    estimates: Sequence[SubjectEstimate], quantity: Quantity, count: int, groups: int
) -> list[Pool]:
    """One quantity's estimates, by group and subject. Subjects were dealt to the groups in turn."""
    subjects: list[list[SubjectEstimate]] = [[] for _ in range(count * groups)]
    for row in estimates:
        if row.name == quantity.name:
            subjects[int(row.subject)].append(row)
    return [subjects[group::groups] for group in range(groups)]


def _cautions(study: Study) -> Iterator[str]:
    values = [value for row in study.table.rows for value in row.values.values()]
    if any(isinstance(value, Estimate) for value in values):
        yield (
            "Take care: for the measures, a value that each subject takes from an earlier session "
            "was the middle of its grid for everyone."
        )
