"""The sentences that tell a reader of the Methods what each kind of stimulus was."""

from collections.abc import Iterator

from experiments.trials.config import StimulusEntry
from stimuli.library.dots import WALK_HZ
from stimuli.library.sampling import MOST_SDS


def has_peak_colour(shown: StimulusEntry) -> bool:
    """Say whether it is a grating whose cone contrasts or DKL colour are those of its peaks."""
    colour = shown.parameters.get("colour")
    is_relative = isinstance(colour, dict) and bool(colour.keys() & {"cone_contrast", "dkl"})
    is_full = str(shown.parameters.get("contrast")) in ("1", "1.0")
    return shown.kind in ("gabor", "grating") and is_relative and is_full


def definitions(shown: StimulusEntry) -> Iterator[str]:
    """Yield the sentences that define a stimulus's terms, and state the defaults that it took."""
    given = shown.parameters
    match shown.kind:
        case "gabor":
            yield "The size of a Gabor is six SDs of its Gaussian envelope."
        case "noise":
            yield from _noise(shown)
        case "dots":
            yield from _dots(shown)
        case "glass":
            yield (
                "A Glass pattern was a disc of randomly placed dot pairs; its coherence is the "
                "share of pairs that were aligned with its form, and the rest had random "
                "orientations."
            )
        case "polygon":
            yield (
                "Polygons were regular, with a corner at the top before any rotation; the size is "
                "the diameter of the circle through the corners."
            )
        case "arrow":
            yield "An arrow's orientation is the way it pointed, anticlockwise from rightward."
    if "orientation_deg" in given:
        if shown.kind in ("gabor", "grating") and "speed_deg_s" not in given:
            yield "A positive tilt from vertical is anticlockwise."
        elif shown.kind == "line":
            yield "A line's orientation is given anticlockwise from horizontal."
        elif shown.kind in ("rectangle", "polygon"):
            yield f"A {shown.kind}'s orientation is its anticlockwise rotation from upright."
    if "temporal_sd_s" in given and shown.kind in ("gabor", "grating"):
        yield (
            "The temporal SD is that of a Gaussian envelope in time, which reached the stated "
            "contrast on the stimulus's middle frame, and was cut off at its onset and offset."
        )
    is_modulation = shown.kind in ("gabor", "grating", "noise")
    if "colour" in given and is_modulation and not has_peak_colour(shown):
        colour = given["colour"]
        if not isinstance(colour, dict) or "shares" in colour:
            yield (
                "In a grating or in noise, a colour's red, green and blue shares are those guns' "
                "contrasts when the stated contrast is 1."
            )
        else:
            yield "The colour of a grating or of noise is that of its peaks at a contrast of 1."
    if "outline_deg" in given and shown.kind in ("rectangle", "polygon", "arrow"):
        yield "An outline lay inside the stated size of its figure."
    if "seed" in given and shown.kind in ("noise", "glass"):
        yield "Patterns with the same seed had the same random numbers on every trial."


def _noise(shown: StimulusEntry) -> Iterator[str]:
    given = shown.parameters
    yield (
        "Noise was made of square grains, and every frame had exactly the stated RMS contrast over "
        "the grains in its aperture, before any fading at the edge."
    )
    if given.get("distribution") != "binary":
        yield f"Gaussian noise was limited to ±{MOST_SDS:g} SDs."
    if "frequency_c_deg" in given:
        yield (
            "Band-pass noise had a flat spectrum over the stated full bandwidths, about a "
            "geometric centre at the stated spatial frequency."
        )
    if "orientation_deg" in given:
        yield "The orientation of noise is the tilt of its stripes, anticlockwise from vertical."


def _dots(shown: StimulusEntry) -> Iterator[str]:
    given = shown.parameters
    if "flow_deg" in given:
        yield (
            "A flow angle of 0° is expansion, 90° anticlockwise rotation and 180° contraction; "
            "noise dots that stepped had random flow angles, and dots were replaced so as to keep "
            "their density even, as often at one flow angle as at another."
        )
        flow_speed = given.get("flow_speed", "even")
        if flow_speed != "graded":
            yield "In flow of even speed, dots moved as fast at every distance from the centre."
        if flow_speed != "even":
            yield "In graded flow, the speed was as stated at the rim, and proportional to radius."
    if "direction_sd_deg" in given:
        yield "The signal dots' directions were Gaussian, with exactly the stated mean and SD."
    if "speed_sd_deg_s" in given:
        yield (
            "The dots' speeds were Gaussian, with exactly the stated mean and SD, and were limited "
            f"to ±{MOST_SDS:g} SDs, or fewer where a speed would have been negative."
        )
    if given.get("noise") == "walk":
        yield f"Noise dots on a walk took a new direction {WALK_HZ} times a second."
