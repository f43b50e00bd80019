"""The mathematics: priors, models, posteriors, selection, fits and model observers."""

from engine.design import Design
from engine.errors import DesignError, ImpossibleResponseError, TrackKeyError
from engine.models.candidates import Candidates
from engine.models.densities import Density, Gaussian, VonMises
from engine.models.diffusion import Diffusion, TimedChoice
from engine.models.likelihoods import Categorical, Likelihood
from engine.models.model import Model
from engine.models.observations import Observations
from engine.models.parameters import Beta, Listed, Normal, Parameter
from engine.rules import Rule, TrackState
from engine.stopping import Stop
from engine.track import Track

__all__ = [
    "Beta",
    "Candidates",
    "Categorical",
    "Density",
    "Design",
    "DesignError",
    "Diffusion",
    "Gaussian",
    "ImpossibleResponseError",
    "Likelihood",
    "Listed",
    "Model",
    "Normal",
    "Observations",
    "Parameter",
    "Rule",
    "Stop",
    "TimedChoice",
    "Track",
    "TrackKeyError",
    "TrackState",
    "VonMises",
]
