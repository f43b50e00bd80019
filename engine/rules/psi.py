"""The psi method."""

from typing_extensions import override

from engine.models.candidates import Candidates
from engine.rules.bayesian import BayesianRule


class Psi(BayesianRule):
    """Minimises the expected entropy of all the parameters together, as QUEST+ does."""

    about_parameters = True

    @override
    def describe(self, candidates: Candidates) -> str:
        return (
            "chosen by the psi method (Kontsevich & Tyler, 1999), in its general form for any "
            "model (Watson, 2017)"
        )
