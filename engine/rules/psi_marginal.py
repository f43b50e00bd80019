"""The psi-marginal method."""

from collections.abc import Sequence

from typing_extensions import override

from engine.errors import DesignError
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.rules.bayesian import BayesianRule


class PsiMarginal(BayesianRule):
    """Minimises the expected entropy of the targets, with the other parameters summed out."""

    family = "psi"
    about_parameters = True
    takes_targets = True

    @override
    def describe(self, candidates: Candidates) -> str:
        return "chosen by the psi-marginal method (Prins, 2013)"

    @override
    def check(
        self, candidates: Candidates, models: Sequence[Model], targets: tuple[str, ...]
    ) -> None:
        super().check(candidates, models, targets)
        if not targets:
            raise DesignError("psi-marginal needs targets: list the parameters to measure")
