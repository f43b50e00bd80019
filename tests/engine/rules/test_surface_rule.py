import numpy as np
import pytest

from engine import Candidates, Design, Stop
from engine.rules.surface import Surface
from engine.track import check_rule

CONTRASTS = np.geomspace(0.001, 1, 41)


def design(others, labels=None, balanced=(), **keys):
    candidates = Candidates({"contrast": CONTRASTS, **others}, labels, ["contrast"])
    rule = Surface(**{"along": "contrast", "guess": 0.5} | keys)
    return Design(candidates, (), rule, stop=Stop(500), balanced=balanced)


@pytest.mark.parametrize("others", [0, 1, 2, 5])
def test_a_replay_makes_the_same_choices(others):
    check_rule(design({f"d{i}": np.linspace(0, 1, 15) for i in range(others)}), trials=12)
