"""Measures each kind of stimulus from the X server's pixels, on a screen 25 cm wide at 57 cm."""

from itertools import islice, pairwise

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage, optimize
from scipy.spatial import KDTree
from support import SMALL_SPEED, write_config, write_monitor
from support.outside import projecting

from stimuli.library import Canvas, Noise
from stimuli.luminance import LuminanceCurve
from stimuli.windowing import virtual_desktop

BACKGROUND, BLACK, WHITE = 91.17, 0.5, 220
CURVE = BLACK + (WHITE - BLACK) * (np.arange(256) / 255) ** 2.2
_CM = np.meshgrid((np.arange(800) - 399.5) / 32, (299.5 - np.arange(600)) / 32)
X, Y = (np.degrees(np.arcsin(v / np.sqrt(57**2 + _CM[0] ** 2 + _CM[1] ** 2))) for v in _CM)
AREA = abs(
    np.gradient(X, axis=1) * np.gradient(Y, axis=0)
    - np.gradient(X, axis=0) * np.gradient(Y, axis=1)
)
LAB_FILE = """
from stimuli.library import PsychoPyStimulus

class Stripes(PsychoPyStimulus):
    def create(self, window):
        from psychopy import visual
        return visual.GratingStim(
            window, pos=(self.x_deg, self.y_deg), size=4, sf=1, contrast=0.4, texRes=256,
            interpolate=True,
        )

    def update(self, made, seconds):
        made.phase = 2 * seconds
"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory, has_x_tools):
    """Gives the contrast about the background, at each pixel, of stimuli on one frame."""
    lab = tmp_path_factory.mktemp("lab")
    config = write_config(lab, "speed", SMALL_SPEED)
    (config.parent / "stimuli.py").write_text(LAB_FILE)
    quarters = np.kron([[255, 0], [64, 191]], np.ones((50, 100))).astype(np.uint8)
    PIL.Image.fromarray(quarters).save(config.parent / "quarters.png")
    monitor = write_monitor(lab, resolution_px=[800, 600], width_cm=25)
    with virtual_desktop(800, 600) as screen, projecting(screen, lab, config, monitor) as show:
        yield lambda *stimuli, **when: CURVE[show(stimuli=stimuli, **when)] / BACKGROUND - 1


def near(x, y, radius):
    return np.hypot(X - x, Y - y) < radius


def waves(picture, where, *guesses):
    """Fits a sum of waves. Gives the mean, and each one's contrast, frequency, angle and phase."""

    def linear(vectors):
        angles = 2 * np.pi * np.column_stack([X[where], Y[where]]) @ vectors.reshape(-1, 2).T
        terms = np.column_stack([np.ones(len(angles)), np.cos(angles), np.sin(angles)])
        weights = np.linalg.lstsq(terms, picture[where])[0]
        return weights, terms @ weights - picture[where]

    start = np.array([1.02 * f * np.exp(1j * np.radians(angle + 1)) for f, angle in guesses])
    vectors = optimize.least_squares(lambda v: linear(v)[1], start.view(float), method="lm").x
    mean, *weights = linear(vectors)[0]
    amplitudes, vectors = [1, 1j] @ np.reshape(weights, (2, -1)), vectors.view(complex)
    return (
        mean,
        abs(amplitudes),
        abs(vectors),
        np.angle(vectors, True),
        np.angle(amplitudes) / (2 * np.pi),
    )


def grating(**parameters):
    return "grating", {"x_deg": -5, "y_deg": 3, "size_deg": 5, "frequency_c_deg": 1} | parameters


def test_two_gratings_add_up_to_a_plaid(seen):
    one = grating(contrast=0.5, orientation_deg=60, speed_deg_s=2)
    other = grating(contrast=0.3, orientation_deg=-45, speed_deg_s=-0.5, frequency_c_deg=2.5)
    fits = [
        waves(seen(one, other, frame=n), near(-5, 3, 2.4), (1, 60), (2.5, -45)) for n in (0, 12)
    ]
    for mean, contrasts, frequencies, angles, _ in fits:
        assert abs(mean) < 0.01
        assert contrasts == pytest.approx([0.5, 0.3], rel=0.01)
        assert frequencies == pytest.approx([1, 2.5], rel=0.005)
        assert angles == pytest.approx([60, -45], abs=0.2)
    cycles = (fits[1][4] - fits[0][4] + 0.5) % 1 - 0.5
    assert cycles / [1, 2.5] * 60 / 12 == pytest.approx([2, -0.5], rel=0.005)
    assert abs(seen(one, other)[~near(-5, 3, 2.52)]).max() < 0.015


def test_counterphase_and_ramps_set_the_contrast_of_each_frame(seen):
    flicker = grating(contrast=0.8, counterphase_hz=2, phase_cycles=0, x_deg=0, y_deg=0)
    ramped = grating(contrast=0.8, ramp_s=0.25, phase_cycles=0, x_deg=0, y_deg=0)
    for stimulus, frame, expected in [
        (flicker, 0, 0.8),
        (flicker, 5, 0.4),
        (flicker, 15, -0.8),
        (ramped, 7, 0.4),
        (ramped, 30, 0.8),
        (ramped, 52, 0.4),
    ]:
        _, contrast, _, _, phase = waves(seen(stimulus, frame=frame), near(0, 0, 2.4), (1, 0))
        assert contrast * np.cos(2 * np.pi * phase) == pytest.approx([expected], rel=0.01)


def test_a_gabor_is_true_away_from_the_axes(seen):
    parameters = {"x_deg": 8, "y_deg": -6, "size_deg": 4, "frequency_c_deg": 2, "contrast": 0.6}
    picture = seen(("gabor", parameters | {"orientation_deg": 120, "phase_cycles": 0.25}))
    where = near(8, -6, 1.9)

    def misfit(values):
        contrast, x, y, sd, frequency, angle = values
        offset = X[where] - x + 1j * (Y[where] - y)
        wave = np.sin(2 * np.pi * frequency * (offset * np.exp(-1j * np.radians(angle))).real)
        return contrast * np.exp(-(abs(offset) ** 2) / (2 * sd**2)) * wave - picture[where]

    contrast, x, y, sd, frequency, angle = optimize.least_squares(
        misfit, [0.4, 8.04, -6.04, 0.8, 1.95, 118]
    ).x
    assert (contrast, sd) == pytest.approx((0.6, 4 / 6), rel=0.01)
    assert np.hypot(x - 8, y + 6) < 0.02
    assert (frequency, angle) == pytest.approx((2, 120), rel=0.005)


def moments(coverage):
    """Area, centre, and the SDs and angle of the principal axes, all in degrees."""
    weights = coverage * AREA * ndimage.binary_dilation(coverage > 0.2, iterations=2)
    places = np.stack([X.ravel(), Y.ravel()])
    centre = places @ weights.ravel() / weights.sum()
    offsets = places - centre[:, None]
    variances, axes = np.linalg.eigh(offsets * weights.ravel() @ offsets.T / weights.sum())
    return weights.sum(), centre, np.sqrt(variances), np.degrees(np.arctan2(*axes[::-1, 1])) % 180


@pytest.mark.parametrize(
    ("kind", "parameters", "area", "sds"),
    [
        ("disc", {"size_deg": 3}, np.pi * 1.5**2, [0.75, 0.75]),
        ("ring", {"size_deg": 4, "width_deg": 0.5}, np.pi * (4 - 2.25), [1.25, 1.25]),
        (
            "line",
            {"length_deg": 5, "width_deg": 0.6, "orientation_deg": 30},
            3,
            np.divide([0.6, 5], 12**0.5),
        ),
    ],
)
def test_shapes_have_their_place_size_and_luminance(seen, kind, parameters, area, sds):
    picture = seen((kind, parameters | {"x_deg": -7.3, "y_deg": -4.1, "luminance_cd_m2": 170}))
    inside = ndimage.binary_erosion(picture > 0.8, iterations=2)
    assert BACKGROUND * (1 + picture[inside].mean()) == pytest.approx(170, rel=0.01)
    found = moments(picture / (170 / BACKGROUND - 1))
    assert found[0] == pytest.approx(area, rel=0.01)
    assert np.hypot(*(found[1] - [-7.3, -4.1])) < 0.02
    assert found[2] == pytest.approx(sds, rel=0.01)
    assert kind != "line" or found[3] == pytest.approx(30, abs=0.2)


def test_shapes_add_unless_they_are_opaque(seen):
    under, over = {"size_deg": 4, "luminance_cd_m2": 150}, {"size_deg": 2, "luminance_cd_m2": 60}
    for opaque, expected in ((False, 150 + 60 - BACKGROUND), (True, 60)):
        picture = seen(("disc", under), ("disc", over | {"opaque": opaque}))
        assert BACKGROUND * (1 + picture[near(0, 0, 0.9)].mean()) == pytest.approx(
            expected, rel=0.01
        )


def test_text_is_centred_on_its_place(seen):
    parameters = {"text": "HOH", "x_deg": 4.2, "y_deg": 5.1, "height_deg": 3, "luminance_cd_m2": 20}
    picture = seen(("text", parameters))
    ink = picture < -0.39
    assert BACKGROUND * (
        1 + picture[ndimage.binary_erosion(ink, iterations=2)].mean()
    ) == pytest.approx(20, rel=0.01)
    assert np.hypot(*(moments(picture / (20 / BACKGROUND - 1))[1] - [4.2, 5.1])) < 0.02
    assert np.ptp(Y[ink]) == pytest.approx(0.75 * 3, rel=0.06)


def test_an_image_has_its_place_size_and_contrast(seen):
    picture = seen(
        ("image", {"file": "quarters.png", "x_deg": 3, "y_deg": -2, "size_deg": 8, "contrast": 0.8})
    )
    quarters = [picture[near(3 + x, -2 + y, 0.9)].mean() for y in (1, -1) for x in (-2, 2)]
    assert quarters == pytest.approx(0.8 * (np.array([255, 0, 64, 191]) / 127.5 - 1), rel=0.01)
    area, centre, *_ = moments(np.maximum(picture, 0) / 0.8 * (Y > -1.9) * (X < 3.5) + 0.0)
    assert area == pytest.approx(4 * 1.9, rel=0.02)
    assert np.hypot(*(centre - [1, -0.95])) < 0.02


def test_random_dots_have_their_speed_coherence_and_aperture(seen):
    field = {"x_deg": 2, "y_deg": 1, "size_deg": 14, "count": 40, "dot_size_deg": 0.25}
    field |= {"speed_deg_s": 9, "direction_deg": 135, "coherence": 0.4, "luminance_cd_m2": 200}
    places, light = [], []
    for frame in range(6):
        coverage = seen(("dots", field), frame=frame) / (200 / BACKGROUND - 1)
        blobs, count = ndimage.label(ndimage.binary_dilation(coverage > 0.1))
        sums = [ndimage.sum(coverage * AREA * v, blobs, range(1, count + 1)) for v in (1, X, Y)]
        single = sums[0] < 1.2 * np.pi * 0.125**2
        places.append(((sums[1] + 1j * sums[2]) / sums[0])[single])
        light += [*sums[0][single]]
    assert np.mean(light) == pytest.approx(np.pi * 0.125**2, rel=0.01)
    assert abs(np.concatenate(places) - (2 + 1j)).max() < 7.02
    coherent = []
    for before, after in pairwise(places):
        nearest = KDTree(before.view(float).reshape(-1, 2)).query(after.view(float).reshape(-1, 2))[
            1
        ]
        steps = after - before[nearest]
        assert 60 * np.median(abs(steps)) == pytest.approx(9, rel=0.005)
        unseen = 80 - len(before) - len(after) + (abs(abs(steps) - 0.15) > 0.01).sum()
        coherent.append((abs(steps - 0.15 * np.exp(0.75j * np.pi)) < 0.003).sum())
        assert 16 - unseen <= coherent[-1] <= 16
    assert max(coherent) == 16


def test_a_psychopy_stimulus_is_corrected_and_adds_to_the_others(seen):
    own = ("stimuli.py:Stripes", {"x_deg": 1, "y_deg": 0})
    other = grating(contrast=0.5, orientation_deg=90, x_deg=1, y_deg=0)
    fits = [waves(seen(own, other, frame=n), near(1, 0, 1.9), (1, 0), (1, 90)) for n in (0, 9)]
    for mean, contrasts, frequencies, *_ in fits:
        assert abs(mean) < 0.01
        assert contrasts == pytest.approx([0.4, 0.5], rel=0.01)
        assert frequencies == pytest.approx([1, 1], rel=0.005)
    assert (fits[1][4] - fits[0][4])[0] % 1 * 60 / 9 == pytest.approx(2, rel=0.005)
    assert np.hypot(*(moments(seen(own) ** 2 / 0.16)[1] - [1, 0])) < 0.02


def noise(**parameters):
    return "noise", {"x_deg": 3, "y_deg": -1, "size_deg": 10, "rms_contrast": 0.2} | parameters


def within(x, y, half):
    return np.maximum(abs(X - x), abs(Y - y)) < half


@pytest.mark.parametrize(
    "more",
    [
        {"grain_deg": 0.1, "update_hz": 30},
        {"grain_deg": 0.25, "distribution": "binary", "rms_contrast": 0.9},
        {"frequency_c_deg": 1, "aperture": "circle", "update_hz": 60},
    ],
)
def test_noise_has_its_contrast_luminance_and_aperture_on_every_frame(seen, more):
    region = near if "aperture" in more else within
    pictures = [seen(noise(**more), frame=frame) for frame in (0, 2)]
    for picture in pictures:
        inside = picture[region(3, -1, 5)]
        assert inside.std() == pytest.approx(more.get("rms_contrast", 0.2), rel=0.01)
        assert abs(inside.mean()) < (0.05 if "distribution" in more else 0.005)
        assert abs(picture[~region(3, -1, 5.02)]).max() < 0.015
    correlation = np.corrcoef(*(picture[region(3, -1, 5)] for picture in pictures))[0, 1]
    assert correlation == pytest.approx(0 if "update_hz" in more else 1, abs=0.1)


def test_the_screen_shows_the_very_grains_of_the_array_with_a_gabor_added(seen):
    frozen = noise(grain_deg=0.25, seed=7, update_hz=60)
    gabor = ("gabor", {"x_deg": 3, "size_deg": 6, "frequency_c_deg": 1, "contrast": 0.3})
    gabor[1]["phase_cycles"] = 0
    picture = seen(frozen, gabor, frame=3) - seen(gabor)
    frames = Noise(**frozen[1]).frames(
        Canvas(None, LuminanceCurve.uncorrected(), 1, 60), None, np.random.default_rng()
    )
    (grains,) = next(islice(frames, 3, None))
    rows, columns = (Y + 6) / 0.25, (X + 2) / 0.25
    clear = within(3, -1, 5) & (abs(rows % 1 - 0.5) < 0.48) & (abs(columns % 1 - 0.5) < 0.48)
    expected = 0.2 * grains.values[rows[clear].astype(int), columns[clear].astype(int)]
    assert abs(picture[clear] - expected).max() < 0.035  # two pictures' dither


def test_oriented_noise_has_its_band(seen):
    band = {"frequency_c_deg": 2, "orientation_deg": 30, "orientation_bandwidth_deg": 40}
    picture = seen(noise(x_deg=0, y_deg=0, **band))[172:428, 272:528]
    power = abs(np.fft.fft2(picture * np.outer(np.hanning(256), np.hanning(256)))) ** 2
    along = np.fft.fftfreq(256, X[300, 400] - X[300, 399])
    waves = along - 1j * along[:, None]
    turns = (np.angle(waves, deg=True) - 30 + 90) % 180 - 90
    inside = (abs(waves) > 2**0.5 - 0.15) & (abs(waves) < 8**0.5 + 0.15) & (abs(turns) < 24)
    assert power[inside].sum() > 0.98 * power.sum()
    assert np.average(turns[inside], weights=power[inside]) == pytest.approx(0, abs=4)


DOTS = {"x_deg": 2, "y_deg": 1, "size_deg": 14, "dot_size_deg": 0.2, "luminance_cd_m2": 200}


def lone_dots(picture):
    """The places of the dots that touch no other, from the middle of their field, as x + iy."""
    coverage = picture / (200 / BACKGROUND - 1)
    blobs, count = ndimage.label(ndimage.binary_dilation(coverage > 0.1))
    sums = [ndimage.sum(coverage * AREA * v, blobs, range(1, count + 1)) for v in (1, X, Y)]
    return ((sums[1] + 1j * sums[2]) / sums[0])[sums[0] < 1.1 * np.pi * 0.1**2] - (2 + 1j)


def dot_steps(seen, **field):
    """The middle and the velocity of each step that can be followed from one frame to the next."""
    before, after = (lone_dots(seen(("dots", DOTS | field), frame=frame)) for frame in (3, 4))
    starts = before[abs(after[:, None] - before).argmin(axis=1)]
    followed = abs(after - starts) < 0.2
    return ((starts + after) / 2)[followed], 60 * (after - starts)[followed]


def test_dots_have_their_spreads_of_direction_and_speed(seen):
    spreads = {"direction_deg": 60, "direction_sd_deg": 20, "speed_sd_deg_s": 1.5}
    _, velocities = dot_steps(seen, count=10, speed_deg_s=7, **spreads)
    assert len(velocities) == 10  # none touches another
    assert abs(velocities).mean() == pytest.approx(7, rel=0.005)
    assert abs(velocities).std() == pytest.approx(1.5, rel=0.02)
    assert np.angle(velocities, deg=True).mean() == pytest.approx(60, abs=0.3)
    assert np.angle(velocities, deg=True).std() == pytest.approx(20, rel=0.02)


@pytest.mark.parametrize(("flow", "coherence"), [(0, 1), (90, 1), (180, 1), (-45, 0.5)])
def test_flow_has_its_angle_speed_and_coherence(seen, flow, coherence):
    places, velocities = dot_steps(
        seen, count=60, speed_deg_s=8, flow_deg=flow, coherence=coherence
    )
    errors = np.angle(velocities / places / np.exp(1j * np.radians(flow)), deg=True)
    assert len(errors) > 45
    assert np.median(abs(velocities)) == pytest.approx(8, rel=0.005)
    assert (abs(errors) < 2).mean() == pytest.approx(coherence, abs=0.08)


@pytest.mark.parametrize(
    ("pattern", "turn", "coherence"),
    [("parallel", 30, 1), ("radial", 0, 1), ("concentric", 0, 0.5), ("radial", 45, 1)],
)
def test_glass_dipoles_have_their_length_and_form(seen, pattern, turn, coherence):
    form = {"pattern": pattern, "orientation_deg": turn, "coherence": coherence}
    dots = lone_dots(seen(("glass", DOTS | form | {"pairs": 30, "separation_deg": 0.5})))
    first, second = np.nonzero(np.triu(abs(abs(dots[:, None] - dots) - 0.5) < 0.0025))
    middles, axes = (dots[first] + dots[second]) / 2, dots[first] - dots[second]
    expected = {"parallel": 1, "radial": middles, "concentric": 1j * middles}[pattern]
    errors = (np.angle(axes / expected, deg=True) - turn + 90) % 180 - 90
    assert len(errors) >= 22
    assert (abs(errors) < 1).mean() == pytest.approx(coherence, abs=0.1)


@pytest.mark.parametrize(
    ("kind", "parameters", "area", "offset", "inside", "outside"),
    [
        ("rectangle", {"width_deg": 5, "height_deg": 2}, 10, 0, 2.3 + 0.8j, 0.8 + 1.3j),
        ("rectangle", {"width_deg": 4, "outline_deg": 0.5}, 7, 0, 1.8 + 1.8j, 1.3),
        ("polygon", {"sides": 3, "size_deg": 4}, 3 * 3**0.5, 0, 1.6j, -1.6j),
        # A shaft of 3 × 1 about x = −1, and a head of area 2 about x = 0.5 + 2/3.
        ("arrow", {"length_deg": 5, "width_deg": 1}, 5, (-3 + 7 / 3) / 5, 0.7 + 0.7j, 0.3 + 0.7j),
    ],
)
def test_polygons_have_their_place_shape_and_luminance(
    seen, kind, parameters, area, offset, inside, outside
):
    place = {"x_deg": -7.3, "y_deg": -4.1, "orientation_deg": 110, "luminance_cd_m2": 170}
    picture = seen((kind, parameters | place))
    filled = ndimage.binary_erosion(picture > 0.8, iterations=2)
    assert BACKGROUND * (1 + picture[filled].mean()) == pytest.approx(170, rel=0.01)
    found, centre, *_ = moments(picture / (170 / BACKGROUND - 1))
    points = -7.3 - 4.1j + np.array([offset, inside, outside]) * np.exp(1j * np.radians(110))
    assert found == pytest.approx(area, rel=0.01)
    assert abs(centre @ [1, 1j] - points[0]) < 0.02
    assert [(picture[near(p.real, p.imag, 0.05)] > 0.4).mean() for p in points[1:]] == [1, 0]
    assert ((picture > 0.2) & (picture < 0.6)).sum() > 100  # the edge is antialiased


def test_a_hundred_gabors_each_have_their_contrast(seen):
    grid = [(1.6 * i - 7.2, 1.6 * j - 7.2, 0.3 + 0.06 * i) for i in range(10) for j in range(10)]
    shape = {"size_deg": 1.5, "frequency_c_deg": 2, "phase_cycles": 0}
    picture = seen(
        *(("gabor", shape | {"x_deg": x, "y_deg": y, "contrast": c}) for x, y, c in grid)
    )
    for x, y, contrast in grid[::7]:
        where = near(x, y, 0.7)
        dx, dy = X[where] - x, Y[where] - y
        gabor = np.exp(-(dx**2 + dy**2) / (2 * 0.25**2)) * np.cos(4 * np.pi * dx)
        assert picture[where] @ gabor / (gabor @ gabor) == pytest.approx(contrast, rel=0.01)
