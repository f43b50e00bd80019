"""Runs the search, and then tries its answer against the config's own on fresh observers."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse
from pathlib import Path

import numpy as np
import scipy  # loads scipy.stats, which is slow, on first use
from scipy.special import expit

from engine import Design, DesignError
from engine.arrays import Array, derive_seed
from engine.planning import Layout, assured_gain, search, widest
from engine.rules.bayesian import BayesianRule
from engine.simulation import Method
from experiments.config.serialised import SerialisedDesigns
from experiments.errors import UserError
from experiments.simulation.job import Job, ObserverTable
from experiments.simulation.methods import MethodChoice, distinct_holdings
from experiments.simulation.optimise.aims import Aim, Cohort, FindTheModel, Precision
from experiments.simulation.optimise.layouts import Layouts
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.workers import BUDGET_S, SimulationOptions, run_jobs, seconds_a_trial
from experiments.terminal import say

_SEARCH_TRIALS = 200  # a layout shows its worth early, and later trials would only cost
_LAYOUTS, _LAYOUTS_A_DIMENSION = 24, 12  # to try, whichever is more
_SEARCH, _FRESH = range(2)  # the streams of observers
_PART_SIZE = {
    _SEARCH: 50,
    _FRESH: 10,
}  # observers in a job; each worker builds a layout's tables anew


@dataclass(frozen=True)
class LayoutResults:
    """What simulated observers did with one layout.

    Attributes:
        cohorts: One for each true model, with the conditions joined.
    """

    cohorts: list[Cohort]

    @property
    def stimuli(self) -> Array:
        """Every trial's stimulus, of shape (trials of all observers, dimensions)."""
        shown = np.concatenate([cohort.table.stimuli for cohort in self.cohorts])
        return shown.reshape(-1, shown.shape[-1])

    def work(self, aim: Aim) -> Array:
        """Give each trial's work: the nats by which it moved the model probabilities, or else 1."""
        surprise = np.concatenate([cohort.table.surprise.ravel() for cohort in self.cohorts])
        return np.ones_like(surprise) if aim.measuring else surprise

    def margins(self, aim: Aim) -> Array:
        """Join those of every observer, (observers, moments)."""
        return np.concatenate([aim.margins(cohort) for cohort in self.cohorts])

    def wrong(self, aim: Aim) -> Array:
        """Join those of every observer, (observers, moments)."""
        return np.concatenate([aim.wrong(cohort) for cohort in self.cohorts])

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
class Search:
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
    before: LayoutResults
    after: LayoutResults
    moments: Array
    kept_because: str
    tried: int
    seed: int

    @property
    def outcomes(self) -> dict[str, LayoutResults]:
        """Before and after, by those names."""
        return {"before": self.before, "after": self.after}

    @property
    def trials(self) -> int:
        """Of each fresh observer."""
        return int(self.moments[-1])


def moments(trials: int, measuring: bool) -> Array:
    """List the trials after which the aim is judged. Estimates cost more, and so are rarer."""
    return np.unique(np.ceil(np.linspace(0, trials, 51 if measuring else 151)[1:]).astype(int))


def find_layout(
    layouts: Layouts, precision: Sequence[tuple[str, str]], options: SimulationOptions, folder: Path
) -> Search:
    """Search, going on from the checkpoints in `folder`.

    Args:
        layouts: The track and what may change.
        precision: Parameters with the SD wanted of each; none for the track's own aim.
        options: Its `observers` are the fresh ones, for each true model.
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

    trier = _Trier(layouts, design, stated, options, folder)
    before = trier.fresh(None, "The present stimuli")
    simulation = layouts.study.config.simulation
    aim: Aim = stated or (
        Precision.reached(design, before.cohorts, simulation.success_rate)
        if trier.measuring
        else FindTheModel(design.stop.bayes_factor or simulation.bayes_factor)
    )
    say(f"The aim of track {layouts.track} is {aim.describe()}.")
    start, selective = layouts.like_the_present(limits), isinstance(design.rule, BayesianRule)
    ranked = search(start, limits, partial(trier.scores, aim), trier.most, selective)
    layout = next(filterfalse(layouts.problem, ranked), outer)
    after = trier.fresh(layout, "The best layout")

    present = zip(layouts.grids.values(), limits, strict=True)
    may_stay = all(low <= g.array()[0] and g.array()[-1] <= high for g, (low, high) in present)
    kept = _why_keep(aim, before, after) if may_stay else ""
    at, seed = moments(trier.trials, trier.measuring), options.seed
    return Search(
        layouts, aim, outer, limited_by, layout, before, after, at, kept, trier.tried, seed
    )


def _why_keep(aim: Aim, before: LayoutResults, after: LayoutResults) -> str:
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


class _Trier:
    """Simulates layouts, with as many observers as a few default simulations would cost."""

    def __init__(
        self,
        layouts: Layouts,
        design: Design,
        stated: Precision | None,
        options: SimulationOptions,
        folder: Path,
    ) -> None:
        self._layouts, self._options, self._folder = layouts, options, folder
        self._truths = {  # a rival that lacks every parameter of the aim has no observers
            place: model
            for place, model in enumerate(design.models)
            if not stated or any(p.name in stated.limits for p in model.free)
        }
        self.measuring = bool(stated) or len(design.models) == 1
        self.trials = options.trials or design.stop.trials or 0
        self.most, self.tried = max(_LAYOUTS, _LAYOUTS_A_DIMENSION * len(layouts.allowed)), 0
        seconds = seconds_a_trial(Method.of(design)) + 2e-4 * self.measuring
        self._affordable = BUDGET_S / (seconds * len(self._truths))  # trials of each true model

    def scores(self, aim: Aim, batch: Sequence[Layout]) -> list[Array | None]:
        """Score layouts on the search's observers. One that makes no valid config has None."""
        trials = min(self.trials, _SEARCH_TRIALS)
        observers = int(np.clip(self._affordable / (trials * self.most), 10, 150))
        title = f"Layouts {self.tried + 1} to {self.tried + len(batch)} of at most {self.most}"
        self.tried += len(batch)
        results = self._simulate(batch, _SEARCH, observers, trials, title)
        return [result.scores(aim) if result else None for result in results]

    def fresh(self, layout: Layout | None, title: str) -> LayoutResults:
        """Simulate whole tracks, on observers whom the search has not seen."""
        usual = int(np.clip(0.75 * self._affordable / self.trials // 10 * 10, 20, 600))
        observers = self._options.observers or usual
        (result,) = self._simulate([layout], _FRESH, observers, self.trials, title)
        assert result
        return result

    def _simulate(
        self, layouts: Sequence[Layout | None], stream: int, count: int, trials: int, title: str
    ) -> list[LayoutResults | None]:
        jobs = {}
        for place, layout in enumerate(layouts):
            with suppress(UserError, DesignError):  # a layout may make no valid config
                for index, job in enumerate(self._jobs(layout, stream, count, trials)):
                    jobs[place, job.true_model, index] = job
        tables: dict[tuple[int, str], list[ObserverTable]] = {}
        finished = run_jobs(jobs, _PART_SIZE[stream], self._folder, self._options, title)
        for (place, truth, _), table in finished.items():
            tables.setdefault((place, truth), []).append(table)
        results: list[LayoutResults | None] = []
        for place in range(len(layouts)):
            cohorts = [
                Cohort(truth, its_place, ObserverTable.joined(tables[place, truth.name]))
                for its_place, truth in self._truths.items()
                if (place, truth.name) in tables
            ]
            results.append(LayoutResults(cohorts) if cohorts else None)
        return results

    def _jobs(self, layout: Layout | None, stream: int, count: int, trials: int) -> list[Job]:
        """One for each true model in each condition, among which the observers are shared out."""
        track = self._layouts.track
        study = self._layouts.studied(layout)
        designs = SerialisedDesigns.of(study.designs)
        seed = derive_seed(self._options.seed, stream)
        holdings = list(distinct_holdings(study, track=track).values())
        each = math.ceil(count / len(holdings))
        judged_at = tuple(moments(trials, self.measuring).tolist())
        jobs = []
        for place, held in enumerate(holdings):
            study.designs.track(track, held)  # refuses a layout that does not suit the rule
            observers = range(place * each, (place + 1) * each)
            parameters = SimulatedPopulation(study, seed).from_priors(observers, track)
            for truth in self._truths.values():
                job = Job(
                    designs,
                    MethodChoice((track,), held, models_of=track, never_stops=True),
                    truth.name,
                    parameters,
                    observers,
                    trials,
                    seed,
                    evidence_at=judged_at,
                    estimate_at=judged_at if self.measuring else (),
                    trials_kept_for=each if stream == _FRESH else 0,
                )
                jobs.append(job)
        return jobs
