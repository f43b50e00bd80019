"""How a track chooses its next stimulus: the base class, and one module for each built-in rule."""

from engine.rules.adaptive import Adaptive
from engine.rules.constant import Constant
from engine.rules.joint import Joint
from engine.rules.psi import Psi
from engine.rules.psi_marginal import PsiMarginal
from engine.rules.random import Random
from engine.rules.rule import Rule, TrackState
from engine.rules.staircase import Staircase
from engine.rules.surface import Surface

RULES: dict[str, type[Rule]] = {
    "adaptive": Adaptive,
    "psi": Psi,
    "psi-marginal": PsiMarginal,
    "joint": Joint,
    "random": Random,
    "staircase": Staircase,
    "constant": Constant,
    "surface": Surface,
}

__all__ = ["RULES", "Rule", "TrackState"]
