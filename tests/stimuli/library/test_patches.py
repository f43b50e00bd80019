import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from stimuli.errors import DisplayError
from stimuli.library.patches import Patch, steps_shown


def test_dots_start_uniformly_and_apart():
    rng, patch = np.random.default_rng(0), Patch(20, 5, 0.4, 12, 60, 0.5, 0.8)
    starts = np.array([patch.positions(4, 0, rng)[0] for _ in range(100)])
    assert min(pdist(start).min() for start in starts) >= 0.4
    areas = (starts[:, 0] ** 2).sum(axis=1) / 2.5**2
    assert stats.kstest(areas, "uniform").pvalue > 0.01


def test_every_step_is_a_fresh_draw():
    positions = Patch(200, 5, 0, 12, 60, 0.5, 0.6).positions(
        4.8, np.pi / 2, np.random.default_rng(0)
    )
    speeds, directions = steps_shown(positions, 60)
    assert stats.kstest(speeds, stats.norm(4.8, 0.5).cdf).pvalue > 0.01
    assert stats.kstest(directions, stats.norm(np.pi / 2, 0.6).cdf).pvalue > 0.01
    assert abs(np.corrcoef(speeds[:-200], speeds[200:])[0, 1]) < 0.08


def test_too_many_dots_is_an_error_and_the_most_allowed_fit():
    with pytest.raises(DisplayError, match="at most 315"):
        Patch(316, 5, 1 / 6, 12, 60, 0.5, 0.8)
    assert (
        len(Patch(315, 5, 1 / 6, 2, 60, 0.5, 0.8).positions(4, 0, np.random.default_rng(0))[0])
        == 315
    )


def test_patches_drawn_together_have_their_own_means_and_keep_their_spacing():
    patch = Patch(40, 5, 0.4, 12, 60, 0.5, 0.1)
    mean_speeds = np.array([[3, 4, 5], [5, 4, 3]])
    mean_directions = np.array([0, 1, 2])
    positions = patch.positions(mean_speeds, mean_directions, np.random.default_rng(0))
    speeds, directions = steps_shown(positions, 60)
    assert speeds.mean(axis=-1) == pytest.approx(mean_speeds, abs=0.1)
    assert directions.mean(axis=(0, -1)) == pytest.approx(mean_directions, abs=0.02)
    starts = positions[:, :, 0].reshape(6, 40, 2)
    assert min(pdist(start).min() for start in starts) >= 0.4
