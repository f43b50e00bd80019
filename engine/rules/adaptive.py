"""The rule of Cooke et al. (2018)."""

from typing_extensions import override

from engine.models.candidates import Candidates
from engine.rules.bayesian import BayesianRule


class Adaptive(BayesianRule):
    """Minimises the expected entropy of the model probabilities (Cooke's steps 1 to 5)."""

    about_model = True

    @override
    def describe(self, candidates: Candidates) -> str:
        return (
            "chosen on each trial to minimise the expected entropy of the candidate models' "
            "probabilities (Cooke et al., 2018)"
        )
