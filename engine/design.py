"""Everything that fixes a track but its seed: stimuli, models, selection rule and stopping rule."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Array, derive_seed, log
from engine.errors import DesignError
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.posteriors.grid import Grid
from engine.posteriors.grid_posterior import GridPosterior
from engine.posteriors.particles import MAX_CELLS, ParticlePosterior
from engine.posteriors.posterior import Posterior
from engine.rules.selection import RULES
from engine.stopping import Stop


@dataclass(frozen=True, eq=False)
class Design:
    """Tracks made from one design share its tables."""

    candidates: Candidates
    models: tuple[Model, ...]
    rule: str = "adaptive"
    targets: tuple[str, ...] = ()  # of psi-marginal and joint; none means all parameters
    stop: Stop = field(default_factory=Stop)
    max_repeats: int | None = None  # of one stimulus in a row

    def __post_init__(self) -> None:
        if self.rule not in RULES:
            raise DesignError(f"there is no rule {self.rule}; use one of {', '.join(RULES)}")
        if len(self.models) < 2 and (self.rule == "adaptive" or self.stop.bayes_factor):
            raise DesignError(
                "the adaptive rule and a Bayes factor need two or more models; "
                "add a model, or use psi or psi-marginal"
            )
        rule = RULES[self.rule]
        compares = rule.about_model and len(self.models) > 1
        if rule.about_parameters and not compares and not self.free_parameters:
            raise DesignError(
                f"the {self.rule} rule has nothing to measure, since every parameter is fixed; "
                "give one a grid of values"
            )
        if self.rule == "psi-marginal" and not self.targets:
            raise DesignError("psi-marginal needs targets: list the parameters to measure")
        if self.targets and self.rule not in ("psi-marginal", "joint"):
            raise DesignError(f"the {self.rule} rule takes no targets; use psi-marginal")
        for name in (*self.targets, *self.stop.posterior_sd):
            if name not in self.free_parameters:
                raise DesignError(
                    f"{name} is not a free parameter; use {', '.join(self.free_parameters)}"
                )
        if self.max_repeats and len(self.candidates) < 2:
            raise DesignError("a cap on repeats needs two or more stimuli; add one or drop the cap")

    @property
    def outcomes(self) -> int:
        return self.models[0].outcomes

    @cached_property
    def free_parameters(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(p.name for model in self.models for p in model.free))

    @cached_property
    def log_model_priors(self) -> Array:
        priors = np.array([model.prior for model in self.models])
        return log(priors / priors.sum())

    @cached_property
    def grids(self) -> dict[str, Grid]:
        """Of the models that have no particles."""
        return {
            model.name: Grid(model, self.candidates)
            for model in self.models
            if model.particles is None or not model.free
        }

    def varied(self, **changes: Any) -> "Design":
        """Copy the design with changes. It shares the tables if they are still right."""
        changed = replace(self, **changes)
        if changed.candidates is self.candidates and changed.models == self.models:
            vars(changed)["grids"] = self.grids
        return changed

    def priors(self, seed: int) -> list[Posterior]:
        for model in self.models:
            if (model.particles or 0) * len(self.candidates) > MAX_CELLS:
                raise DesignError(
                    f"model {model.name} has {model.particles:,} particles for "
                    f"{len(self.candidates):,} stimuli; keep their product under {MAX_CELLS:,}"
                )
        return [
            GridPosterior(self.grids[model.name])
            if model.name in self.grids
            else ParticlePosterior.prior(
                model, self.candidates, model.particles or 0, derive_seed(seed, index)
            )
            for index, model in enumerate(self.models)
        ]

    def check(self) -> None:
        """Tries each model at every candidate stimulus and every point of its prior."""
        for posterior in self.priors(seed=0):
            if isinstance(posterior, GridPosterior):
                posterior.grid.check()
            else:
                posterior.predict()
            posterior.model.check_deterministic(self.candidates)

    def memory_bytes(self) -> int:
        """Roughly what a running track needs."""
        rule, total = RULES[self.rule], 0
        for model in self.models:
            grid = self.grids.get(model.name)
            points = grid.size if grid else model.particles or 0
            total += 64 * points + (
                min(48 * 2**20, 16 * points * len(self.candidates)) if grid else 0
            )
            if self.rule != "random":
                cells = points * len(self.candidates)
                total += grid.table.core.nbytes if grid else 8 * model.outcomes * cells
                total += 4 * cells if rule.about_parameters and not self.targets else 0
        return total
