"""Noise and Glass patterns, measured from their arrays. The window's tests measure the pixels."""

import tracemalloc
from itertools import islice

import numpy as np
import pytest
from scipy import stats

from stimuli.geometry import Screen
from stimuli.library import Adjusted, Canvas, Gabor, Glass, Noise
from stimuli.library.checks import ShownTogether, display_problems
from stimuli.library.sampling import standardise
from stimuli.luminance import LuminanceCurve

CURVE = LuminanceCurve.uncorrected()
CANVAS = Canvas(Screen((1920, 1080), (53.1, 29.9), 57), CURVE, (CURVE.black + CURVE.white) / 2, 60)


def noise(**parameters):
    return Noise(**{"size_deg": 6.4, "rms_contrast": 0.1, "grain_deg": 0.05} | parameters)


def contrasts(stimulus, count=1, seed=0):
    frames = islice(stimulus.frames(CANVAS, None, np.random.default_rng(seed)), count)
    return np.array([grains.contrast * grains.values for (grains,) in frames])


def problems(*stimuli):
    shown = ShownTogether(stimuli, [s.needs(CANVAS) for s in stimuli], "phase 1")
    return " ".join(display_problems([shown], CANVAS))


@pytest.mark.parametrize("limit", [2, 3])
def test_any_sample_gets_exact_moments_within_its_limit(limit):
    rng = np.random.default_rng(0)
    for count in (2, 3, 5, 11, 40, 1000) * 10:
        values = standardise(rng.standard_cauchy(count), limit)
        assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=1e-9)
        assert abs(values).max() <= limit


@pytest.mark.parametrize("more", [{}, {"grain_deg": 1.6}, {"frequency_c_deg": 0.5}])
@pytest.mark.parametrize("aperture", ["square", "circle"])
def test_every_frame_has_its_rms_contrast_and_stays_within_its_peak(aperture, more):
    frames = contrasts(noise(update_hz=60, aperture=aperture, **more), 20)
    offsets = (np.arange(len(frames[0])) + 0.5) / len(frames[0]) - 0.5
    inside = frames[:, (np.hypot(offsets, offsets[:, None]) <= 0.5) | (aperture == "square")]
    assert inside.std(axis=1) == pytest.approx(0.1, rel=1e-4)
    assert inside.mean(axis=1) == pytest.approx(0, abs=1e-6)
    assert abs(frames).max() <= 0.3 + 1e-6


def test_white_noise_is_gaussian_and_unrelated_to_the_frame_before_at_any_shift():
    first, second = contrasts(noise(update_hz=60), 2) / 0.1
    assert stats.kstest(first.ravel(), "norm").pvalue > 0.01
    for other, peaks in ((first, 1), (second, 0)):
        correlations = np.fft.ifft2(np.fft.fft2(first) * np.fft.fft2(other).conj()) / first.size
        assert (abs(correlations) > 5 / 128).sum() == peaks


def test_a_band_is_flat_and_the_same_at_every_orientation():
    frames = contrasts(noise(frequency_c_deg=2, bandwidth_octaves=2, update_hz=60), 100)
    power = (abs(np.fft.fft2(frames)) ** 2).mean(axis=0)
    along = np.fft.fftfreq(128, 0.05)
    frequencies = np.hypot(along, along[:, None])
    band = (frequencies >= 1) & (frequencies <= 4)
    assert power[~band].sum() < 0.001 * power.sum()
    for part in (frequencies < 2, frequencies > 3, along == 0, along[:, None] == 0):
        assert power[band & part].mean() == pytest.approx(power[band].mean(), rel=0.08)


def test_patterns_last_whole_refreshes_and_a_seed_freezes_them():
    frames = contrasts(noise(update_hz=20), 9)
    assert np.diff(frames, axis=0).any(axis=(1, 2)).tolist() == [0, 0, 1, 0, 0, 1, 0, 0]
    assert not np.diff(contrasts(noise(), 5), axis=0).any()
    assert np.array_equal(frames, contrasts(noise(update_hz=20), 9))
    assert not np.array_equal(frames, contrasts(noise(update_hz=20), 9, seed=1))
    frozen = [contrasts(noise(update_hz=20, seed=k), 9, s) for k, s in ((5, 0), (5, 1), (6, 1))]
    assert [np.array_equal(frozen[0], other) for other in frozen[1:]] == [True, False]


def test_frames_that_are_worked_out_ahead_take_no_memory():
    stimulus = noise(size_deg=25.6, update_hz=60)
    contrasts(stimulus)
    tracemalloc.start()
    ahead = list(islice(stimulus.frames(CANVAS, None, np.random.default_rng(0)), 300))
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (ahead[-1][0].values.shape, most < 10 * 2**20) == ((512, 512), True)


def test_adjusted_noise_goes_on_with_the_same_grains():
    levels = np.linspace(0.05, 0.3, 6)
    adjusted = Adjusted(make=lambda level: noise(rms_contrast=level, update_hz=30))
    setting = levels[0]
    frames = adjusted.following(lambda: setting, CANVAS, None, np.random.default_rng(0))
    for setting, expected in zip(levels, contrasts(noise(update_hz=30), 6), strict=True):
        (grains,) = next(frames)
        assert np.allclose(grains.contrast * grains.values, expected * setting / 0.1)


def test_what_a_screen_cannot_give_is_refused():
    gabor = {"size_deg": 4, "frequency_c_deg": 1}
    assert problems(noise(rms_contrast=0.16, update_hz=30), Gabor(contrast=0.5, **gabor)) == ""
    assert "overlap" in problems(noise(rms_contrast=0.16), Gabor(contrast=0.55, **gabor))
    assert "update_hz 30 or 20" in problems(noise(update_hz=25))
    assert "update_hz 60" in problems(Glass(size_deg=8, update_hz=100))
    assert "0.72 pixels" in problems(noise(grain_deg=0.02))
    assert "too fine" in problems(noise(grain_deg=None, frequency_c_deg=8))
    assert "no spatial frequency" in problems(noise(frequency_c_deg=0.05))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"rms_contrast": 0.34}, "at most 0.333"),
        ({"frequency_c_deg": 4}, "4 grains per cycle"),
        ({"orientation_deg": 0}, "give frequency_c_deg"),
        ({"frequency_c_deg": 1, "distribution": "binary"}, "cannot be binary"),
        ({"grain_deg": 4}, "at most half"),
    ],
)
def test_noise_that_cannot_be_made_is_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        noise(**parameters)


def test_a_glass_patterns_coherence_is_exact_on_average_and_its_noise_is_even():
    glass = Glass(size_deg=8, pairs=50, pattern="parallel", coherence=0.205)
    rng = np.random.default_rng(0)
    dots = np.array([glass.positions(rng) for _ in range(400)]) @ [1, 1j]
    angles = np.angle(dots[..., 1] - dots[..., 0])
    signal = (angles == 0).sum(axis=1)
    assert ({*signal}, signal.mean()) == ({10, 11}, pytest.approx(10.25, abs=0.07))
    assert stats.kstest(angles[angles != 0], "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.01
    assert abs(dots).max() <= 4
