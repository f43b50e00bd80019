"""The model and its parameters at once."""

from typing_extensions import override

from engine.models.candidates import Candidates
from engine.rules.bayesian import BayesianRule


class Joint(BayesianRule):
    """Maximises I(model, θ; r) = I(model; r) + Σ P(model) I(θ; r | model), for the targets θ."""

    about_model = True
    about_parameters = True
    takes_targets = True

    @override
    def describe(self, candidates: Candidates) -> str:
        return (
            "chosen on each trial to maximise the expected information about both the model "
            "(Cooke et al., 2018) and its parameters (Kontsevich & Tyler, 1999)"
        )
