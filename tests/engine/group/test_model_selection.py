"""Random-effects model selection."""

import numpy as np
import pytest

from engine.group.model_selection import random_effects


def test_random_effects_count_subjects_rather_than_evidence():
    effects = random_effects(np.array([[0, -8.0]] * 9 + [[-1000, 0]]))
    assert effects.frequency == pytest.approx([10 / 12, 2 / 12], abs=0.01)
    assert effects.exceedance[0] == pytest.approx(1 - 12 / 2**11, abs=0.003)  # Beta(10, 2) > 0.5
    assert random_effects(np.zeros((6, 2))).protected == pytest.approx([0.5, 0.5], abs=0.01)
