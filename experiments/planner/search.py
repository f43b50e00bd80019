"""Runs the search, and then tries its answer against the config's own on fresh observers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

import numpy as np
from joblib import cpu_count
from scipy.special import expit

from engine import DesignError
from engine.arrays import Array, derive_seed
from engine.planning import Layout, search
from engine.simulation import Method
from experiments.errors import UserError
from experiments.planner.aims import Aim, Cell, Precision, Verdict
from experiments.planner.jobs import LayoutJob, moments
from experiments.planner.layouts import Layouts
from experiments.simulation.jobs import Recipe
from experiments.simulation.study import BUDGET_S, Settings, seconds_a_trial
from experiments.simulation.workers import complete, result_of
from experiments.terminal import say

_SEARCH_TRIALS = 200  # a layout shows its worth early, and later trials would only cost
_LAYOUTS = 28  # to try, or 12 for each dimension if that is more
_PART = 25  # observers in a job
_SEARCH, _FRESH = range(2)


@dataclass(frozen=True)
class Outcome:
    """What simulated observers did with one layout.

    Attributes:
        cells: One for each true model, with the conditions joined.
        stimuli: Those shown, (entries, dimensions). A stimulus may have several entries.
        trials: How many each entry had.
        work: As in `LayoutJob`, of each entry.
    """

    cells: list[Cell]
    stimuli: Array
    trials: Array
    work: Array

    def margins(self, aim: Aim) -> Array:
        """Join those of every observer, (observers, moments)."""
        return np.concatenate([aim.margins(cell) for cell in self.cells])

    def wrong(self, aim: Aim) -> Array:
        """Join those of every observer, (observers, moments)."""
        return np.concatenate([aim.wrong(cell) for cell in self.cells])

    def scores(self, aim: Aim) -> Array:
        """Give each observer's share of the trials spent past the aim, with the edge softened."""
        return np.asarray(expit(self.margins(aim)).mean(axis=1))


@dataclass(frozen=True)
class Found:
    """A finished search.

    Attributes:
        layouts: What was searched.
        aim: What for.
        widest: The layout that spans all that is allowed and possible.
        limited_by: What is wrong beyond that, if more was allowed.
        layout: The best that was found.
        before: The config's own stimuli, on fresh observers.
        after: That layout, on the same observers.
        moments: The trials at which both were judged.
        kept_because: Why the config's own stimuli stay, if they do.
        tried: How many layouts were.
        seed: Of every random number.
    """

    layouts: Layouts
    aim: Aim
    widest: Layout
    limited_by: str
    layout: Layout
    before: Outcome
    after: Outcome
    moments: Array
    kept_because: str
    tried: int
    seed: int


def find_layout(
    layouts: Layouts, precision: Sequence[tuple[str, str]], settings: Settings, folder: Path
) -> Found:
    """Search, going on from the checkpoints in `folder`.

    Args:
        layouts: The track and what may change.
        precision: Parameters with the SD wanted of each; none for the track's own aim.
        settings: Its `observers` are the fresh ones, for each true model.
        folder: For checkpoints.
    """
    design = layouts.study.design(layouts.track)
    if not design.models or (len(design.models) == 1 and not design.free_parameters):
        raise UserError(
            f"track {layouts.track} has no rival models and no free parameter, and so no aim; "
            "add a model under models, or choose another with --track"
        )
    simulation, aim = layouts.study.config.simulation, None
    if precision or (design.stop.posterior_sd and not design.stop.bayes_factor):
        stated = [(name, repr(sd)) for name, sd in design.stop.posterior_sd.items()]
        aim = Precision.stated(precision or stated, design)
    # The rivals that lack every parameter of the aim have no observers.
    wanted = aim.limits if aim else ()
    truths = [
        place
        for place, model in enumerate(design.models)
        if not wanted or any(p.name in wanted for p in model.free)
    ]
    measuring = bool(aim) or len(design.models) == 1
    trials = settings.trials or design.stop.trials or 0
    early, most = min(trials, _SEARCH_TRIALS), max(_LAYOUTS, 12 * len(layouts.allowed))
    cost = len(truths) * (seconds_a_trial(Method.of(design)) + 2e-4 * measuring)
    searchers = int(np.clip(1.2 * BUDGET_S / (cost * early * most), 10, 150))
    fresh = settings.observers or int(
        np.clip(1.5 * BUDGET_S / (cost * trials * 2) // 10 * 10, 20, 600)
    )
    start, widest, limit = layouts.bounds()
    trier = _Trier(layouts, truths, measuring, settings, folder)
    (before,) = trier.outcomes([None], _FRESH, fresh, trials, "The present stimuli")
    assert before
    chosen: Aim = aim or (
        Precision.reached(design, before.cells, simulation.success_rate)
        if measuring
        else Verdict(design.stop.bayes_factor or simulation.bayes_factor)
    )
    say(f"The aim of track {layouts.track} is {chosen.describe()}. Trying up to {most} layouts.")

    def score(batch: Sequence[Layout]) -> list[Array | None]:
        trier.tried += len(batch)
        title = f"Layouts {trier.tried - len(batch) + 1} to {trier.tried}"
        outcomes = trier.outcomes(batch, _SEARCH, searchers, early, title)
        return [outcome.scores(chosen) if outcome else None for outcome in outcomes]

    ranked = search(start, [(span.low, span.high) for span in widest], score, most)
    layout = next((one for one in ranked if not layouts.problems(one)), widest)
    (after,) = trier.outcomes([layout], _FRESH, fresh, trials, "The best layout")
    assert after
    grids = zip(layouts.grids.values(), widest, strict=True)
    may_stay = all(s.low <= g.array()[0] and g.array()[-1] <= s.high for g, s in grids)
    kept = _why_keep(chosen, before, after) if may_stay else ""
    at = moments(trials, measuring)
    return Found(
        layouts, chosen, widest, limit, layout, before, after, at, kept, trier.tried, settings.seed
    )


def _why_keep(aim: Aim, before: Outcome, after: Outcome) -> str:
    def clear(differences: Array) -> bool:
        return bool(differences.mean() > 2 * differences.std() / np.sqrt(len(differences)))

    if not clear(after.scores(aim) - before.scores(aim)):
        return "the best layout found is not clearly quicker"
    if clear(after.wrong(aim)[:, -1].astype(int) - before.wrong(aim)[:, -1]):
        return f"the best layout found is quicker, but gives more {aim.errors}"
    return ""


@dataclass
class _Trier:
    layouts: Layouts
    truths: list[int]
    measuring: bool
    settings: Settings
    folder: Path
    tried: int = field(default=0, init=False)

    def outcomes(
        self, batch: Sequence[Layout | None], stream: int, observers: int, trials: int, title: str
    ) -> list[Outcome | None]:
        """Simulate the layouts together. One that makes no valid config has no outcome."""
        seed, settings = derive_seed(self.settings.seed, stream), self.settings
        jobs = [self._jobs(layout, seed, observers, trials) for layout in batch]
        every = [job for own in jobs for job in own]
        complete(every, self.folder, settings.cores or cpu_count(), settings.scheduler, title)
        return [self._joined(own) if own else None for own in jobs]

    def _jobs(self, layout: Layout | None, seed: int, count: int, trials: int) -> list[LayoutJob]:
        track = self.layouts.track
        try:
            conditions = self.layouts.designs(layout)
            for designs in conditions:
                designs.track(track)
        except (UserError, DesignError):
            return []
        each, jobs = -(-count // len(conditions)), []
        for place, recipe in enumerate(map(Recipe.of, conditions)):
            everyone = range(place * each, (place + 1) * each)
            jobs += [
                LayoutJob(
                    recipe,
                    everyone[first : first + _PART],
                    trials,
                    seed,
                    track,
                    truth,
                    self.measuring,
                )
                for truth in self.truths
                for first in range(0, each, _PART)
            ]
        return jobs

    def _joined(self, jobs: list[LayoutJob]) -> Outcome:
        results = [result_of(job, self.folder) for job in jobs]
        models, cells = self.layouts.study.designs.track(self.layouts.track).models, []
        for truth in self.truths:
            own = [result for job, result in zip(jobs, results, strict=True) if job.truth == truth]
            arrays = (np.concatenate([r[f.name] for r in own]) for f in fields(Cell)[2:])
            cells.append(Cell(models[truth], truth, *arrays))
        return Outcome(
            cells, *(np.concatenate([r[f.name] for r in results]) for f in fields(Outcome)[1:])
        )
