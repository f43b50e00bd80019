"""Runs the search, and then tries its answer against the config's own on fresh observers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse
from pathlib import Path

import numpy as np
import scipy  # loads scipy.stats, which is slow, on first use
from joblib import cpu_count
from scipy.special import expit

from engine import Design, DesignError
from engine.arrays import Array, derive_seed
from engine.planning import Layout, assured_gain, search, widest
from engine.rules.bayesian import BayesianRule
from engine.simulation import Method
from experiments.config.recipe import Recipe
from experiments.errors import UserError
from experiments.planner.aims import Aim, Cell, Precision, Verdict
from experiments.planner.jobs import LayoutJob, moments
from experiments.planner.layouts import Layouts
from experiments.simulation.study import BUDGET_S, Settings, seconds_a_trial
from experiments.simulation.workers import complete, result_of
from experiments.terminal import say

_SEARCH_TRIALS = 200  # a layout shows its worth early, and later trials would only cost
_LAYOUTS, _LAYOUTS_A_DIMENSION = 24, 12  # to try, whichever is more
_SEARCH, _FRESH = range(2)  # the streams of observers
_PART = {_SEARCH: 50, _FRESH: 10}  # observers in a job; each worker builds a layout's tables anew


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

    def final_errors(self, aim: Aim) -> Array:
        """Say whether each final result is wrong.

        An observer with no verdict has no result, or useless stimuli would seem the safest.
        """
        wrong = self.wrong(aim)[:, -1]
        return np.asarray(wrong[wrong | (self.margins(aim)[:, -1] > 0) | aim.measuring])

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
        limited_by: What is wrong beyond that, by the place of each dimension that was allowed more.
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
    limited_by: dict[int, str]
    layout: Layout
    before: Outcome
    after: Outcome
    moments: Array
    kept_because: str
    tried: int
    seed: int

    @property
    def outcomes(self) -> dict[str, Outcome]:
        """Before and after, by those names."""
        return {"before": self.before, "after": self.after}

    @property
    def trials(self) -> int:
        """Of each fresh observer."""
        return int(self.moments[-1])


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
    design, stated = layouts.study.design(layouts.track), None
    if not design.models or (len(design.models) == 1 and not design.free_parameters):
        raise UserError(
            f"track {layouts.track} has no rival models and no free parameter, and so no aim; "
            "add a model under models, or choose another with --track"
        )
    if precision or (design.stop.posterior_sd and not design.stop.bayes_factor):
        own = [(name, repr(sd)) for name, sd in design.stop.posterior_sd.items()]
        stated = Precision.stated(precision or own, design)
    allowed = list(layouts.allowed.values())
    outer, limited_by = widest(layouts.like_the_present(allowed), allowed, layouts.problem)
    limits = [(span.low, span.high) for span in outer]

    bench = _Bench(layouts, design, stated, settings, folder)
    before = bench.fresh(None, "The present stimuli")
    simulation = layouts.study.config.simulation
    aim: Aim = stated or (
        Precision.reached(design, before.cells, simulation.success_rate)
        if bench.measuring
        else Verdict(design.stop.bayes_factor or simulation.bayes_factor)
    )
    say(f"The aim of track {layouts.track} is {aim.describe()}.")
    start, selective = layouts.like_the_present(limits), isinstance(design.rule, BayesianRule)
    ranked = search(start, limits, partial(bench.scores, aim), bench.most, selective)
    layout = next(filterfalse(layouts.problem, ranked), outer)
    after = bench.fresh(layout, "The best layout")

    present = zip(layouts.grids.values(), limits, strict=True)
    may_stay = all(low <= g.array()[0] and g.array()[-1] <= high for g, (low, high) in present)
    kept = _why_keep(aim, before, after) if may_stay else ""
    at, seed = moments(bench.trials, bench.measuring), settings.seed
    return Found(
        layouts, aim, outer, limited_by, layout, before, after, at, kept, bench.tried, seed
    )


def _why_keep(aim: Aim, before: Outcome, after: Outcome) -> str:
    if assured_gain(after.scores(aim), before.scores(aim)) <= 0:
        return "no layout that was tried is clearly quicker"
    new, old = after.final_errors(aim), before.final_errors(aim)
    table = [[errors.sum(), (~errors).sum()] for errors in (new, old)]
    if scipy.stats.fisher_exact(table, alternative="greater").pvalue < 0.025:
        return (
            f"the quickest layout gives more {aim.errors}, which finer grids of the parameters may "
            "mend"
        )
    return ""


class _Bench:
    """Simulates layouts, with as many observers as a few default simulations would cost."""

    def __init__(
        self,
        layouts: Layouts,
        design: Design,
        stated: Precision | None,
        settings: Settings,
        folder: Path,
    ) -> None:
        self._layouts, self._settings, self._folder = layouts, settings, folder
        self._truths = {  # a rival that lacks every parameter of the aim has no observers
            place: model
            for place, model in enumerate(design.models)
            if not stated or any(p.name in stated.limits for p in model.free)
        }
        self.measuring = bool(stated) or len(design.models) == 1
        self.trials = settings.trials or design.stop.trials or 0
        self.most, self.tried = max(_LAYOUTS, _LAYOUTS_A_DIMENSION * len(layouts.allowed)), 0
        seconds = seconds_a_trial(Method.of(design)) + 2e-4 * self.measuring
        self._affordable = BUDGET_S / (seconds * len(self._truths))  # trials of each true model

    def scores(self, aim: Aim, batch: Sequence[Layout]) -> list[Array | None]:
        """Score layouts on the search's observers. One that makes no valid config has None."""
        trials = min(self.trials, _SEARCH_TRIALS)
        observers = int(np.clip(self._affordable / (trials * self.most), 10, 150))
        jobs = [self._jobs(layout, _SEARCH, observers, trials) for layout in batch]
        title = f"Layouts {self.tried + 1} to {self.tried + len(batch)} of at most {self.most}"
        self._complete([job for own in jobs for job in own], title)
        self.tried += len(batch)
        return [self._joined(own).scores(aim) if own else None for own in jobs]

    def fresh(self, layout: Layout | None, title: str) -> Outcome:
        """Simulate whole tracks, on observers whom the search has not seen."""
        usual = int(np.clip(0.75 * self._affordable / self.trials // 10 * 10, 20, 600))
        jobs = self._jobs(layout, _FRESH, self._settings.observers or usual, self.trials)
        self._complete(jobs, title)
        return self._joined(jobs)

    def _complete(self, jobs: list[LayoutJob], title: str) -> None:
        settings = self._settings
        complete(jobs, self._folder, settings.cores or cpu_count(), settings.scheduler, title)

    def _jobs(self, layout: Layout | None, stream: int, count: int, trials: int) -> list[LayoutJob]:
        """Share the observers out among the conditions."""
        track, seed = self._layouts.track, derive_seed(self._settings.seed, stream)
        try:
            conditions = self._layouts.designs(layout)
            for designs in conditions:
                designs.track(track)
        except (UserError, DesignError):
            return []
        each, part = -(-count // len(conditions)), _PART[stream]
        return [
            LayoutJob(
                recipe,
                range(place * each, (place + 1) * each)[first : first + part],
                trials,
                seed,
                track,
                tuple(self._truths),
                self.measuring,
            )
            for place, recipe in enumerate(map(Recipe.of, conditions))
            for first in range(0, each, part)
        ]

    def _joined(self, jobs: list[LayoutJob]) -> Outcome:
        results = [result_of(job, self._folder) for job in jobs]

        def joined(name: str, *truths: int) -> Array:
            return np.concatenate([one[f"{name}{truth}"] for truth in truths for one in results])

        cells = [
            Cell(model, place, *(joined(k, place) for k in ("log_evidence", "estimates", "values")))
            for place, model in self._truths.items()
        ]
        return Outcome(cells, *(joined(k, *self._truths) for k in ("stimuli", "trials", "work")))
