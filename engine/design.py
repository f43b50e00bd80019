"""Everything that fixes a track but its seed: stimuli, models, selection rule and stopping rule."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Array, derive_seed, log
from engine.errors import DesignError, TrackKeyError
from engine.models.candidates import MAX_CANDIDATES, Candidates
from engine.models.choices import choices_alone
from engine.models.likelihoods import Categorical, Likelihood
from engine.models.measured import ChoiceAndTime
from engine.models.model import Model
from engine.posteriors.grid import Grid, GridPosterior
from engine.posteriors.particles import MAX_CELLS, ParticlePosterior
from engine.posteriors.running import PriorPoints
from engine.posteriors.table import slabs
from engine.rules import RULES, Rule
from engine.rules.surface import Surface
from engine.stopping import Stop
from engine.surface import SurfacePosterior

# A model of times often has five or six parameters, whose grid no track could follow.
MAX_TIMED_POINTS = 20_000
_TIMED_PARTICLES = 2000


@dataclass(frozen=True, eq=False, init=False)
class Design:
    """Everything that fixes a track but its seed. Tracks made from one design share its tables.

    Args:
        candidates: The stimuli to choose from.
        models: The candidate models. A rule such as a staircase needs none.
        rule: A rule, or the name of a built-in one with its default keys.
        targets: The parameters to measure, for a rule that takes them; none means all.
        stop: When a track ends; by default, never.
        max_repeats: The longest run of one stimulus.
        outcomes: The number of possible answers, if there is no model to say.
        balanced: Dimensions that the rule does not choose, such as the order of two intervals.
            Their levels come equally often, and the rule chooses the other dimensions to suit.
        uses_times: Whether a model of choices and times learns from the times. That is for
            weighing trials afterwards, so the rule must then be one that reads no posterior.

    Raises:
        DesignError: If the rule is unknown or does not suit the rest. Where one key of a track is
            at fault, it is a `TrackKeyError`.
    """

    candidates: Candidates
    models: tuple[Model, ...]
    rule: Rule
    targets: tuple[str, ...]
    stop: Stop
    max_repeats: int | None
    outcomes: int
    balanced: tuple[str, ...]
    uses_times: bool

    def __init__(
        self,
        candidates: Candidates,
        models: tuple[Model, ...],
        rule: Rule | str = "adaptive",
        targets: tuple[str, ...] = (),
        stop: Stop | None = None,
        max_repeats: int | None = None,
        outcomes: int = 2,
        balanced: tuple[str, ...] = (),
        uses_times: bool = False,
    ) -> None:
        if isinstance(rule, str) and rule not in RULES:
            raise DesignError(f"there is no rule {rule}; use one of {', '.join(RULES)}")
        vars(self).update(  # the class is frozen
            candidates=candidates,
            models=models,
            rule=RULES[rule]() if isinstance(rule, str) else rule,
            targets=targets,
            stop=stop or Stop(),
            max_repeats=max_repeats,
            outcomes=models[0].outcomes if models else outcomes,
            balanced=balanced,
            uses_times=uses_times,
        )
        self._check_keys()

    def _check_keys(self) -> None:
        rule = self.rule
        stop = self.stop
        if rule.reversals is not None and self.outcomes != 2:
            raise DesignError(self._no_staircase())
        if self.models:
            self.candidates.require_listable(", since the model must be evaluated at each of them")
        if rule.lists_candidates:
            self.candidates.require_listable(", or the rule surface, which takes more")
        rule.check(self.candidates, self.followed, self.targets)
        if self.targets and not rule.takes_targets:
            raise TrackKeyError("targets", "this rule takes no targets; use psi-marginal")
        if stop.bayes_factor and len(self.models) < 2:
            raise TrackKeyError("stop.bayes_factor", "this needs two or more models; add one")
        if stop.reversals and rule.reversals is None:
            raise TrackKeyError("stop.reversals", "this rule has no reversals; use staircase")
        for key in ("band_width", "band_ratio"):
            if getattr(stop, key) and not rule.maps_thresholds:
                raise TrackKeyError(f"stop.{key}", "this rule has no band; use surface")
        if isinstance(rule, Surface):
            self._check_surface(rule.along)
        for key, names in (("targets", self.targets), ("stop.posterior_sd", stop.posterior_sd)):
            for name in names:
                if name not in self.free_parameters:
                    known = ", ".join(self.free_parameters) or "a model that has one"
                    problem = "is not a free parameter"
                    if any(p.name == name for model in self.models for p in model.free):
                        problem = "affects only response times, but a track uses only the choices"
                    raise TrackKeyError(key, f"{name} {problem}; use {known}")
        if self.max_repeats and not rule.takes_cap:
            raise TrackKeyError(
                "max_repeats_in_a_row", "this rule cannot limit repeats; remove this key"
            )
        if self.max_repeats and not self.candidates.is_listable:
            problem = (
                f"repeats can be limited only on a track with at most {MAX_CANDIDATES:,} stimuli; "
                "remove this key"
            )
            raise TrackKeyError("max_repeats_in_a_row", problem)
        if self.max_repeats and self.balanced:
            problem = f"a track cannot have this and also balance {self.balanced[0]}; remove it"
            raise TrackKeyError("max_repeats_in_a_row", problem)
        if self.max_repeats and len(self.candidates) < 2:
            raise DesignError(
                "repeats can be limited only with two or more stimuli; add one, or remove "
                "max_repeats_in_a_row"
            )

    def _check_surface(self, along: str) -> None:
        if self.outcomes != 2:
            raise TrackKeyError("rule", "a surface needs responses of 0 and 1; use another rule")
        if along in self.balanced:
            problem = f"the rule must choose {along}; take it out of the trial's `vary` or list"
            raise TrackKeyError("along", problem)
        if self.stop.band_ratio and along not in self.candidates.logarithmic:
            problem = f"{along} has a linear scale; use band_width, or give its grid `log: true`"
            raise TrackKeyError("stop.band_ratio", problem)

    def _no_staircase(self) -> str:
        if self.likelihood.discrete:
            return "a staircase needs responses of 0 and 1; use another rule"
        return (
            f"a staircase needs responses of 0 and 1, and model {self.models[0].name} describes a "
            "continuous one; use psi, psi-marginal or constant"
        )

    @cached_property
    def likelihood(self) -> Likelihood:
        """The kind of response that its tracks take."""
        return self.models[0].likelihood if self.models else Categorical(self.outcomes)

    @cached_property
    def is_timed(self) -> bool:
        """Whether its models describe each choice together with its time."""
        return isinstance(self.likelihood, ChoiceAndTime)

    @cached_property
    def followed(self) -> tuple[Model, ...]:
        """The models as its tracks follow them, which differ from `models` only if it is timed.

        They then describe the choices alone, unless it `uses_times`, and one that would have more
        than MAX_TIMED_POINTS grid points has particles.
        """
        if not self.is_timed:
            return self.models
        models = [m if self.uses_times else choices_alone(m, self.candidates) for m in self.models]
        return tuple(
            replace(model, particles=model.particles or _TIMED_PARTICLES)
            if model.points > MAX_TIMED_POINTS
            else model
            for model in models
        )

    @cached_property
    def with_times(self) -> "Design":
        """A design that weighs trials as the analysis does, by any response times too."""
        if not self.is_timed or self.uses_times:
            return self
        return self.varied(
            rule=RULES["random"](), targets=(), stop=Stop(self.stop.trials), uses_times=True
        )

    @cached_property
    def free_parameters(self) -> tuple[str, ...]:
        """The names of the parameters that are free in any model, as its tracks follow it."""
        return tuple(dict.fromkeys(p.name for model in self.followed for p in model.free))

    @cached_property
    def used_dimensions(self) -> list[str]:
        """The stimulus dimensions on which any model depends."""
        inputs = {name for model in self.models for name in model.inputs}
        return [name for name in self.candidates.dimensions if name in inputs]

    @cached_property
    def log_model_priors(self) -> Array:
        """The logarithm of each model's prior probability, of shape (models,)."""
        priors = np.array([model.prior for model in self.models])
        return log(priors / priors.sum())

    @cached_property
    def grids(self) -> dict[str, Grid]:
        """The parameter grid of each model that has no particles, by the model's name."""
        return {
            model.name: Grid(model, self.candidates)
            for model in self.followed
            if model.particles is None or not model.free
        }

    def model(self, name: str) -> Model:
        """Find one of the design's models by its name."""
        return next(model for model in self.models if model.name == name)

    def varied(self, **changes: Any) -> "Design":
        """Copy the design with other values for some of its arguments.

        The copy shares this design's tables if it has the same stimuli and models.
        """
        changed = replace(self, **changes)
        is_alike = changed.models == self.models and changed.uses_times == self.uses_times
        if is_alike and changed.candidates is self.candidates:
            vars(changed)["followed"] = self.followed
            vars(changed)["grids"] = self.grids
        return changed

    def with_rule(self, kind: type[Rule]) -> "Design":
        """Copy the design with another kind of rule, dropping the keys that this cannot take."""
        rule = kind.suited_to(self.candidates, self.followed)
        return self.varied(
            rule=rule,
            targets=self.targets if rule.takes_targets else (),
            max_repeats=self.max_repeats if rule.takes_cap else None,
            stop=replace(self.stop, reversals=None, band_width=None, band_ratio=None),
        )

    def priors(self, seed: int) -> list[PriorPoints]:
        """Give each model's prior over its parameters, on its grid or on particles.

        Args:
            seed: Fixes the places of any particles.

        Raises:
            DesignError: If a model has too many grid points or particles for memory.
        """
        priors: list[PriorPoints] = []
        for index, model in enumerate(self.followed):
            particles = model.particles or 0
            if particles * len(self.candidates) > MAX_CELLS:
                raise DesignError(
                    f"model {model.name} has {particles:,} particles for "
                    f"{len(self.candidates):,} stimuli; keep their product under {MAX_CELLS:,}"
                )
            if model.name in self.grids:
                priors.append(GridPosterior(self.grids[model.name]))
            else:
                model_seed = derive_seed(seed, index)
                priors.append(
                    ParticlePosterior.prior(model, self.candidates, particles, model_seed)
                )
        return priors

    def check(self) -> None:
        """Try each model at every candidate stimulus and every point of its prior.

        Raises:
            DesignError: If a model fails anywhere, or is not deterministic.
        """
        for prior in self.priors(seed=0):
            table = prior.table  # a grid's is tried as it is made
            if isinstance(prior, ParticlePosterior):
                for _ in slabs(prior.model, self.candidates, table.points):
                    pass  # working a slab out raises at any fault
        for model in self.models:
            model.check_deterministic(self.candidates)

    def memory_bytes(self) -> int:
        """Estimate the memory that a running track needs."""
        of_surface = 0
        if isinstance(self.rule, Surface):
            parts = vars(SurfacePosterior(self.rule.model(self.candidates))).values()
            of_surface = sum(part.nbytes for part in parts if isinstance(part, np.ndarray))
        return of_surface + sum(
            64 * prior.model.points + self.rule.memory_bytes(prior.table)
            for prior in self.priors(seed=0)
        )
