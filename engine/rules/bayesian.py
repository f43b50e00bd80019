"""What the rules that maximise expected information share."""

from collections.abc import Sequence
from typing import ClassVar

from typing_extensions import override

from engine.arrays import Array
from engine.errors import DesignError
from engine.models.candidates import Candidates
from engine.models.measured import Continuous
from engine.models.model import Model
from engine.posteriors.table import PredictionTable
from engine.rules.rule import Rule, TrackState


class BayesianRule(Rule):
    """Chooses the stimulus whose response should tell most. The trial's draw breaks a tie.

    Attributes:
        about_model: Whether information about which model is true counts.
        about_parameters: Whether information about the target parameters counts.
    """

    takes_cap = True
    about_model: ClassVar[bool] = False
    about_parameters: ClassVar[bool] = False

    @override
    def choose(self, state: TrackState) -> int:
        targets = state.targets if self.about_parameters else ()
        return state.pick(
            state.posterior.most_informative(self.about_model, targets, state.allowed)
        )

    @override
    def information_gain(self, state: TrackState) -> Array:
        targets = state.targets if self.about_parameters else ()
        return state.posterior.information(self.about_model, targets)

    @override
    def check(
        self, candidates: Candidates, models: Sequence[Model], targets: tuple[str, ...]
    ) -> None:
        if not models:
            raise DesignError(
                "this rule needs a model; add one under models, or use staircase or constant"
            )
        if self.about_model and len(models) > 1:
            return
        if not self.about_parameters:
            raise DesignError(
                "this rule needs two or more models; add a model, or use psi or psi-marginal"
            )
        if not any(model.free for model in models):
            raise DesignError(
                "this rule has nothing to measure, since every parameter is fixed; "
                "give one a grid of values"
            )

    @override
    def memory_bytes(self, table: PredictionTable) -> int:
        linear, core = table.shape
        if isinstance(table.model.likelihood, Continuous):
            return table.densities.memory_bytes
        outcomes = table.model.outcomes
        bytes_a_cell = 4 * (outcomes - 1)  # `table.rough`
        if table.keeps_exact:
            bytes_a_cell += 8 if outcomes == 2 else 8 * outcomes
        if self.about_parameters:
            bytes_a_cell += 4 * linear  # `table.entropies`
        return core * len(table.candidates) * bytes_a_cell
