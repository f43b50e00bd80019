"""The mathematics: priors, models, posteriors, selection, fits and model observers."""

from engine.candidates import Candidates
from engine.design import Design, Stop
from engine.errors import DesignError, ImpossibleResponseError
from engine.model import Model
from engine.observations import Observations
from engine.parameters import Beta, Listed, Normal, Parameter
from engine.track import Track

__all__ = [
    "Beta",
    "Candidates",
    "Design",
    "DesignError",
    "ImpossibleResponseError",
    "Listed",
    "Model",
    "Normal",
    "Observations",
    "Parameter",
    "Stop",
    "Track",
]
