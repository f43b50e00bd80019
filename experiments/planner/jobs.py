"""Simulated observers who try out one layout of a track's stimuli."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr
from typing_extensions import override

from engine import Design, Model, Stop
from engine.arrays import Array, Columns, normalise
from engine.simulation import Method, Runs, simulate
from experiments.config.designs import Designs
from experiments.simulation.jobs import Job, Summary


def moments(trials: int, measuring: bool) -> Array:
    """List the trials after which the aim is judged. Estimates cost more, and so are rarer."""
    return np.unique(np.ceil(np.linspace(0, trials, 51 if measuring else 151)[1:]).astype(int))


@dataclass(frozen=True)
class LayoutJob(Job):
    """Observers who follow each of some models in turn, and sit a track that is its own judge.

    Its summary has these, each with the true model's place after its name:

    - `log_evidence`: (observers, moments, models);
    - `estimates`: as in `Runs`, at those moments if `measuring`;
    - `values`: the true model's free parameters, (observers, parameters);
    - `stimuli`: those that were shown, (stimuli, dimensions);
    - `trials`: how often each was;
    - `work`: the nats by which those trials moved the model probabilities; if `measuring`, their
      number.
    """

    track: str
    truths: tuple[int, ...]
    measuring: bool

    @override
    def summary(self, designs: Designs, values: Columns) -> Summary:
        design = designs.track(self.track).varied(stop=Stop(self.trials))
        return {
            f"{name}{truth}": array
            for truth in self.truths
            for name, array in self._following(design.models[truth], design, values).items()
        }

    def _following(self, truth: Model, design: Design, values: Columns) -> Summary:
        at = moments(self.trials, self.measuring)
        estimated = at.tolist() if self.measuring else []
        runs = simulate(
            Method.of(design), truth, values, self.observers, self.trials, self.seed, estimated
        )
        shown = runs.stimuli.reshape(-1, runs.stimuli.shape[-1])
        stimuli, rows, counts = np.unique(shown, return_inverse=True, return_counts=True, axis=0)
        work = None if self.measuring else _surprise(runs, design.log_model_priors).ravel()
        return {
            "log_evidence": runs.log_evidence[:, at - 1].astype(np.float32),
            "estimates": runs.estimates,
            "values": np.reshape([values[p.name] for p in truth.free], (-1, len(self.observers))).T,
            "stimuli": stimuli,
            "trials": counts,
            "work": np.bincount(rows.ravel(), work),
        }


def _surprise(runs: Runs, log_priors: Array) -> Array:
    """Give each trial's divergence of the model probabilities after it from those before."""
    course = normalise(np.pad(runs.log_evidence, ((0, 0), (1, 0), (0, 0))) + log_priors)
    return np.asarray(rel_entr(course[:, 1:], course[:, :-1] + 1e-300).sum(axis=-1))
