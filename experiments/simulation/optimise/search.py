"""Searches for the best layout, and then tests it against the present stimuli on new observers."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import scipy  # loads scipy.stats, which is slow, on first use
from scipy.special import expit

from engine import Design, DesignError
from engine.arrays import Array, derive_seed
from engine.rules.bayesian import BayesianRule
from engine.simulation import Method
from engine.stimulus_search import Layout, assured_gain, search, widest
from experiments.config.serialised import SerialisedDesigns
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.simulation.job import Job, ObserverTable
from experiments.simulation.methods import MethodChoice, distinct_holdings
from experiments.simulation.optimise.aims import Aim, IdentifyModel, ModelObservers, Precision
from experiments.simulation.optimise.layouts import Layouts
from experiments.simulation.population import SimulatedPopulation
from experiments.simulation.workers import BUDGET_S, SimulationOptions, run_jobs, seconds_a_trial
from experiments.terminal import say

_SEARCH_TRIALS = 200  # a layout shows its worth early, and later trials would only cost
_LAYOUTS = 24  # the most that are tried, unless the next number gives more
_LAYOUTS_A_DIMENSION = 12
_SEARCH, _TEST = range(2)  # the two stages, each with its own observers
# Observers in each part of a job. Every part builds its layout's tables anew.
_PART_SIZE = {_SEARCH: 50, _TEST: 10}


@dataclass(frozen=True)
class LayoutResults:
    """What simulated observers did with one layout.

    Attributes:
        by_model: The observers of each true model, from all conditions together.
    """

    by_model: list[ModelObservers]

    @property
    def stimuli(self) -> Array:
        """Every trial's stimulus, of shape (trials of all observers, dimensions)."""
        shown = np.concatenate([observers.table.stimuli for observers in self.by_model])
        return shown.reshape(-1, shown.shape[-1])

    def work(self, aim: Aim) -> Array:
        """Give the work that each of `stimuli` did.

        That is the nats by which it moved the model probabilities, or 1 if the aim is precision.
        """
        nats = np.concatenate([observers.table.surprise.ravel() for observers in self.by_model])
        return np.ones_like(nats) if aim.needs_estimates else nats

    def margins(self, aim: Aim) -> Array:
        """Give `Aim.margins` for the observers of every model, of shape (observers, lengths)."""
        return np.concatenate([aim.margins(observers) for observers in self.by_model])

    def wrong(self, aim: Aim) -> Array:
        """Give `Aim.wrong` for the observers of every model, of shape (observers, lengths)."""
        return np.concatenate([aim.wrong(observers) for observers in self.by_model])

    def wrong_and_right(self, aim: Aim) -> tuple[int, int]:
        """Count the observers whose final result is wrong, and those whose result is right.

        An observer for whom no model wins is neither, or useless stimuli would seem the safest.
        """
        wrong = self.wrong(aim)[:, -1]
        right = ~wrong if aim.needs_estimates else self.margins(aim)[:, -1] > 0
        return wrong.sum(), right.sum()

    def scores(self, aim: Aim) -> Array:
        """Give each observer's share of the trials spent past the aim, with the edge softened."""
        return np.asarray(expit(self.margins(aim)).mean(axis=1))


@dataclass(frozen=True)
class StimulusSearch:
    """A finished search for a track's stimuli.

    Attributes:
        layouts: The track, and what was allowed to change.
        aim: What the track should reach in as few trials as it can.
        widest: The layout that spans all that is both allowed and possible.
        limited_by: The problem beyond that layout, by the index of each dimension that has one.
        best: The best layout that was tried.
        before: What new observers did with the present stimuli.
        after: What the same observers did with the best layout.
        lengths: The numbers of trials after which both were assessed.
        reason_to_keep: Why the present stimuli should stay; empty if they should not.
        layouts_tried: How many layouts were scored.
        seed: Fixed every random number.
    """

    layouts: Layouts
    aim: Aim
    widest: Layout
    limited_by: dict[int, str]
    best: Layout
    before: LayoutResults
    after: LayoutResults
    lengths: Array
    reason_to_keep: str
    layouts_tried: int
    seed: int

    @property
    def before_and_after(self) -> dict[str, LayoutResults]:
        """Both sets of results, under the names that the report gives them."""
        return {"before": self.before, "after": self.after}

    @property
    def trials(self) -> int:
        """How many trials each observer did, both before and after."""
        return int(self.lengths[-1])


def find_layout(
    layouts: Layouts, precision: Sequence[tuple[str, str]], options: SimulationOptions, folder: Path
) -> StimulusSearch:
    """Find the layout with which simulated observers reach a track's aim soonest.

    Args:
        layouts: The track, and what may change.
        precision: Pairs of a parameter and the SD that is wanted of it, such as "0.05" or "15%".
            With none, the aim comes from the track's stopping rule and its models.
        options: Its `observers` are those of the final test, for each true model.
        folder: Holds checkpoints. What is there already is not simulated again.

    Returns:
        The best layout, and how it compares with the present stimuli.

    Raises:
        UserError: If the track has no aim, or the config's text cannot be edited.
        DesignError: If no stimuli in the allowed ranges can be used.
    """
    design = layouts.study.design(layouts.track)
    weighed = design.with_times
    if len(design.models) < 2 and not weighed.free_parameters:
        raise UserError(
            f"track {layouts.track} has no models to compare and no free parameter to estimate, so "
            "there is nothing to plan for; add a model under models, or choose another with --track"
        )
    sds = dict(precision)
    if not sds and not design.stop.bayes_factor:
        sds = {name: repr(sd) for name, sd in design.stop.posterior_sd.items()}
    stated_aim = Precision.stated(sds, weighed) if sds else None
    allowed = list(layouts.allowed.values())
    outer, limited_by = widest(layouts.closest_to_present(allowed), allowed, layouts.problem)
    layouts.text_with(outer)  # refuses a config that cannot be edited, before the long work
    limits = [(span.low, span.high) for span in outer]

    simulator = _LayoutSimulator(layouts, design, stated_aim, options, folder)
    before = simulator.test(layouts.study, "The present stimuli")
    aim = stated_aim or _default_aim(layouts.study, design, before)
    say(f"The aim of track {layouts.track} is {aim.describe()}.")
    start = layouts.closest_to_present(limits)
    selective = isinstance(design.rule, BayesianRule)
    ranked = search(start, limits, partial(simulator.scores, aim), simulator.max_layouts, selective)
    best = next((layout for layout in ranked if not layouts.problem(layout)), outer)
    after = simulator.test(layouts.study_with(best), "The best layout")

    present_is_allowed = all(
        low <= grid.array().min() and grid.array().max() <= high
        for grid, (low, high) in zip(layouts.present_grids.values(), limits, strict=True)
    )
    return StimulusSearch(
        layouts,
        aim,
        outer,
        limited_by,
        best,
        before,
        after,
        lengths=simulator.lengths(simulator.trials),
        reason_to_keep=_reason_to_keep(aim, before, after) if present_is_allowed else "",
        layouts_tried=simulator.layouts_tried,
        seed=options.seed,
    )


def _default_aim(study: Study, design: Design, present: LayoutResults) -> Aim:
    settings = study.config.simulation
    if len(design.models) == 1:
        return Precision.reached(design, present.by_model, settings.success_rate)
    return IdentifyModel(design.stop.bayes_factor or settings.bayes_factor)


def _reason_to_keep(aim: Aim, before: LayoutResults, after: LayoutResults) -> str:
    if assured_gain(after.scores(aim), before.scores(aim)) <= 0:
        return "no layout that was tried is clearly quicker"
    counts = [after.wrong_and_right(aim), before.wrong_and_right(aim)]
    if scipy.stats.fisher_exact(counts, alternative="greater").pvalue < 0.025:
        return (
            f"the quickest layout gives more {aim.errors_in_words}, which finer parameter grids "
            "may fix"
        )
    return ""


class _LayoutSimulator:
    """Simulates layouts, with as many observers as a few default simulations would cost."""

    def __init__(
        self,
        layouts: Layouts,
        design: Design,
        stated_aim: Precision | None,
        options: SimulationOptions,
        folder: Path,
    ) -> None:
        self._layouts = layouts
        self._options = options
        self._folder = folder
        self._true_models = {  # a model that lacks every parameter of the aim has no observers
            index: model
            for index, model in enumerate(design.models)
            if not stated_aim or any(p.name in stated_aim.limits for p in model.free)
        }
        self._needs_estimates = stated_aim is not None or len(design.models) == 1
        self.trials = options.trials or design.stop.trials or 0
        self.max_layouts = max(_LAYOUTS, _LAYOUTS_A_DIMENSION * len(layouts.allowed))
        self.layouts_tried = 0
        seconds = seconds_a_trial(Method.of(design))
        if self._needs_estimates:
            seconds += 2e-4
        self._trial_budget = BUDGET_S / (seconds * len(self._true_models))  # for each true model

    def lengths(self, trials: int) -> Array:
        """List the trials after which the aim is assessed. Estimates cost more, and are rarer."""
        count = 50 if self._needs_estimates else 150
        return np.unique(np.ceil(np.linspace(0, trials, count + 1)[1:]).astype(int))

    def scores(self, aim: Aim, batch: Sequence[Layout]) -> list[Array | None]:
        """Score layouts on the search's observers. One that makes no valid config gets None."""
        trials = min(self.trials, _SEARCH_TRIALS)
        count = int(np.clip(self._trial_budget / (trials * self.max_layouts), 10, 150))
        jobs = {}
        for layout in batch:
            with suppress(UserError, DesignError):
                jobs[layout] = self._jobs(self._layouts.study_with(layout), _SEARCH, count, trials)
        first = self.layouts_tried + 1
        self.layouts_tried += len(batch)
        title = f"Layouts {first} to {self.layouts_tried} of at most {self.max_layouts}"
        results = dict(zip(jobs, self._run(list(jobs.values()), _SEARCH, title), strict=True))
        return [results[layout].scores(aim) if layout in results else None for layout in batch]

    def test(self, study: Study, title: str) -> LayoutResults:
        """Simulate the whole of a study's track, on observers whom the search does not see."""
        affordable = int(np.clip(0.75 * self._trial_budget / self.trials // 10 * 10, 20, 600))
        jobs = self._jobs(study, _TEST, self._options.observers or affordable, self.trials)
        return self._run([jobs], _TEST, title)[0]

    def _run(self, by_layout: list[list[Job]], stage: int, title: str) -> list[LayoutResults]:
        """Run the jobs of several layouts together, so that every core is busy."""
        every_job = {job: job for jobs in by_layout for job in jobs}
        tables = run_jobs(every_job, _PART_SIZE[stage], self._folder, self._options, title)
        results = []
        for jobs in by_layout:
            by_model = []
            for index, model in self._true_models.items():
                conditions = [tables[job] for job in jobs if job.true_model == model.name]
                by_model.append(ModelObservers(model, index, ObserverTable.joined(conditions)))
            results.append(LayoutResults(by_model))
        return results

    def _jobs(self, study: Study, stage: int, count: int, trials: int) -> list[Job]:
        """Make a job for each true model in each condition. The conditions share the observers."""
        track = self._layouts.track
        designs = SerialisedDesigns.of(study.designs)
        seed = derive_seed(self._options.seed, stage)
        holdings = distinct_holdings(study, track=track).values()
        per_condition = math.ceil(count / len(holdings))
        lengths = tuple(self.lengths(trials).tolist())
        jobs = []
        for index, held in enumerate(holdings):
            study.designs.track(track, held)  # refuses a layout that does not suit the rule
            observers = range(index * per_condition, (index + 1) * per_condition)
            parameters = SimulatedPopulation(study, seed).from_priors(observers, track)
            for model in self._true_models.values():
                job = Job(
                    designs,
                    MethodChoice((track,), held, models_of=track, never_stops=True),
                    model.name,
                    parameters,
                    observers,
                    trials,
                    seed,
                    evidence_at=lengths,
                    estimate_at=lengths if self._needs_estimates else (),
                    trials_kept_for=per_condition if stage == _TEST else 0,
                )
                jobs.append(job)
        return jobs
