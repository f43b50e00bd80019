"""The one kind of simulation job, and the table that it gives.

A job depends on nothing but its own fields, so it gives the same table wherever it runs.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import rel_entr
from threadpoolctl import threadpool_limits

from engine import Model, Observations
from engine.arrays import Array, Columns, normalise, take
from engine.rules.random import Random
from engine.simulation import Method, Runs, simulate
from experiments.config.designs import Designs
from experiments.config.lab_files import locating_lab_errors
from experiments.config.serialised import SerialisedDesigns
from experiments.simulation.methods import MethodChoice


@dataclass(frozen=True)
class ObserverTable:
    """What simulated observers did. Each array has a row for each observer.

    Attributes:
        true_values: The true model's free parameters, (observers, parameters).
        log_evidence: After each of the job's `evidence_at`, (observers, those, models).
        stopped_at: The trials that the method's own stopping rule would have allowed.
        log_evidence_at_stop: After that many, (observers, models).
        estimates: After each of `estimate_at`, under the true model:
            (observers, those, parameters, [posterior mean, 95% low, 95% high, SD]).
        rule_estimates: The first track's own estimate at the same trials; NaN if it has none.
        rule_aims: The true value of what that estimates; NaN if there is none.
        fitted: What the analysis would estimate after each of `fit_at`, as `subject_estimates`
            gives it: (observers, those, cells, parameters, 4).
        stimuli: Of only the first `trials_kept_for` observers, (those, trials, dimensions).
        surprise: The nats by which each of those trials moved the model probabilities.
    """

    true_values: Array
    log_evidence: Array
    stopped_at: Array
    log_evidence_at_stop: Array
    estimates: Array
    rule_estimates: Array
    rule_aims: Array
    fitted: Array
    stimuli: Array
    surprise: Array

    @classmethod
    def joined(cls, tables: Sequence["ObserverTable"]) -> "ObserverTable":
        """Put the rows of several tables one after another."""
        return cls(**{k: np.concatenate([vars(t)[k] for t in tables]) for k in vars(tables[0])})

    def __len__(self) -> int:
        return len(self.stopped_at)


@dataclass(frozen=True, eq=False)
class Job:
    """Simulated observers who follow one model, and sit one method.

    Every observer does all the trials, so that any stopping point can be judged afterwards.

    Attributes:
        designs: The study's.
        method: Chooses the stimuli.
        true_model: The name of the one that the observers follow.
        parameters: Its parameters' true values, each of shape (observers,).
        observers: Their numbers. With the seed, a number fixes an observer's responses.
        trials: For each observer.
        seed: Of the responses, and of the tracks' random choices.
        evidence_at: The trials after which each model's evidence is kept.
        estimate_at: The trials after which the posterior is summed up.
        fit_at: The trials after which the true model is fitted as the analysis fits it.
        fitted_with: Jobs of the same observers, which are analysed with this one.
        cell: The trials of those jobs that have the same number here share one fit.
        shared: The parameters that have one value in all of an observer's cells.
        trusted: Whether an observer counts whatever their answers are like.
        trials_kept_for: How many of the first observers have each trial's stimulus kept.
    """

    designs: SerialisedDesigns
    method: MethodChoice
    true_model: str
    parameters: Columns = field(repr=False)
    observers: range
    trials: int
    seed: int
    evidence_at: tuple[int, ...] = ()
    estimate_at: tuple[int, ...] = ()
    fit_at: tuple[int, ...] = ()
    fitted_with: tuple["Job", ...] = ()
    cell: int = 0
    shared: tuple[str, ...] = ()
    trusted: bool = False
    trials_kept_for: int = 0

    @property
    def name(self) -> str:
        """A hash of all that its table depends on."""
        digest = hashlib.sha256(repr(self).encode())
        for job in (self, *self.fitted_with):
            for name, values in job.parameters.items():
                digest.update(name.encode() + values.tobytes())
        return digest.hexdigest()[:24]

    def parts(self, size: int) -> list["Job"]:
        """Split it into jobs of `size` observers, whose tables join up to its own."""
        return [self._part(start, size) for start in range(0, len(self.observers), size)]

    def work(self) -> ObserverTable:
        """Do the job, in any process."""
        threadpool_limits(1)  # more threads would compete for cores, and change the rounding
        designs = self.designs.rebuild()
        with locating_lab_errors(designs.sources):
            truth = self.method.weighed(designs).model(self.true_model)
            method = self._built(designs)
            runs = self._simulate(method, truth)
            fitted = self._fitted(designs, truth, runs)
        count = len(self.observers)
        true_values = [self.parameters[parameter.name] for parameter in truth.free]
        kept = slice(self.trials_kept_for)
        return ObserverTable(
            true_values=np.reshape(true_values, (len(truth.free), count)).T,
            # Single precision, since this is by far the largest column.
            log_evidence=runs.log_evidence[:, np.array(self.evidence_at, int) - 1].astype("f4"),
            stopped_at=runs.stopped_at,
            log_evidence_at_stop=runs.log_evidence[np.arange(count), runs.stopped_at - 1],
            estimates=runs.estimates,
            rule_estimates=runs.rule_estimates,
            rule_aims=runs.rule_aims,
            fitted=fitted,
            stimuli=runs.stimuli[kept],
            surprise=_surprise(runs.log_evidence[kept], method),
        )

    def _part(self, start: int, size: int) -> "Job":
        rows = slice(start, start + size)
        return replace(
            self,
            parameters=take(self.parameters, rows),
            observers=self.observers[rows],
            fitted_with=tuple(job._part(start, size) for job in self.fitted_with),
            trials_kept_for=min(max(self.trials_kept_for - start, 0), size),
        )

    def _built(self, designs: Designs) -> Method:
        method = self.method.build(designs, self.trials)
        if self.evidence_at or self.estimate_at or method.comparison in method.tracks:
            return method
        # No posterior is asked for, so none need follow the trials.
        return replace(method, comparison=method.comparison.varied(models=(), rule=Random()))

    def _simulate(self, method: Method, truth: Model) -> Runs:
        return simulate(
            method, truth, self.parameters, self.observers, self.trials, self.seed, self.estimate_at
        )

    def _fitted(self, designs: Designs, truth: Model, runs: Runs) -> Array:
        if not self.fit_at:
            return np.empty((len(self.observers), 0))
        from experiments.simulation import analysed  # pandas is slow to import

        sat = [(self, runs)]
        sat += [(job, job._simulate(job._built(designs), truth)) for job in self.fitted_with]
        fitted = analysed.with_one_model(designs, truth.name)
        estimates = []
        for observer, place in np.ndindex(len(self.observers), len(self.fit_at)):
            cells: dict[int, list[Observations]] = {}
            for job, its in sat:
                trials = (observer, slice(job.fit_at[place]))
                stimuli = dict(zip(designs.config.stimuli, its.stimuli[trials].T, strict=True))
                data = truth.likelihood.observations(stimuli, its.responses[trials])
                cells.setdefault(job.cell, []).append(data)
            joined = [Observations.joined(parts) for parts in cells.values()]
            estimates.append(analysed.subject_estimates(fitted, joined, self.shared, self.trusted))
        return np.reshape(estimates, (len(self.observers), len(self.fit_at), *estimates[0].shape))


def _surprise(log_evidence: Array, method: Method) -> Array:
    """Each trial's divergence of the model probabilities after it from those before it."""
    if not log_evidence.size:
        return np.zeros(log_evidence.shape[:2])
    from_the_start = np.pad(log_evidence, ((0, 0), (1, 0), (0, 0)))
    probabilities = normalise(from_the_start + method.comparison.log_model_priors)
    divergences = rel_entr(probabilities[:, 1:], probabilities[:, :-1] + 1e-300).sum(axis=-1)
    return np.asarray(divergences.clip(0))  # rounding can take one below 0
