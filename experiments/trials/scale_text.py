"""A dial, a slider or an adjustment, as a Methods section would put it."""

from collections.abc import Iterator

from experiments.reports.wording import listed
from experiments.session.vocabulary import alternatives, amount
from experiments.trials.phrases import Phrases
from experiments.trials.scale_config import AdjustConfig, ScaleConfig
from experiments.trials.scales import Dial, Scale, Slider
from stimuli.devices.keys import key_cap


def describe_scale(opening: str, name: str, config: ScaleConfig, words: Phrases) -> Iterator[str]:
    """Describe how a continuous answer was given.

    Args:
        opening: The first words, such as "Subjects answered".
        name: The question's name.
        config: Its scale.
        words: The study's.

    Yields:
        Sentences on what the subject saw and did, and on where the setting started.
    """
    scale = config.build()
    unit = words.unit(name)
    if isinstance(scale, Dial):
        mover = "needle"
        kind = "an orientation" if scale.high == 180 else "a direction"
        yield (
            f"{opening} by turning the needle of a dial, {amount(scale.radius_deg, 'deg')} in "
            f"radius{_centre(scale)}. The setting was {kind} from 0° to {scale.high:g}°, "
            f"anticlockwise from rightward{_spacing(scale, unit)}."
        )
    elif isinstance(scale, Slider):
        mover = "handle"
        yield (
            f"{opening} by moving the handle of a horizontal slider, "
            f"{amount(scale.length_deg, 'deg')} long{_centre(scale)}, which ran from "
            f"{amount(scale.low, unit)} on the left to {amount(scale.high, unit)} on the right"
            f"{_spacing(scale, unit)}."
        )
        if labels := [amount(" ".join(text.split())) for text in scale.labels or () if text]:
            yield f"It was labelled {listed(labels)}."
    else:
        assert isinstance(config, AdjustConfig)
        mover = words.noun(config.name)
        if len(mover) <= 2:  # a symbol, and no noun
            mover = f"value of {amount(mover)}"
        yield (
            f"{opening} by the method of adjustment: they changed the {mover} between "
            f"{amount(scale.low, unit)} and {amount(scale.high, unit)}{_spacing(scale, unit)}, "
            "and the stimuli followed it on every frame."
        )
        if scale.circular:
            yield "Past either end of that range, it went on from the other."
    keys = alternatives(map(key_cap, scale.keys.confirm))
    yield f"They used the mouse or keys, and confirmed the setting with a click, {keys}."
    if config.start is None:
        yield f"On each trial, the {mover} started at a point drawn uniformly along the scale."
    else:
        yield f"The starting setting was {words.quantity(config.start, unit)}."


def _centre(scale: Dial | Slider) -> str:
    if not (scale.x_deg or scale.y_deg):
        return ""
    return f" and centred at ({amount(scale.x_deg, 'deg')}, {amount(scale.y_deg, 'deg')})"


def _spacing(scale: Scale, unit: str) -> str:
    if scale.step:
        return f", in steps of {amount(scale.step, unit)}"
    return ", on a logarithmic scale" if scale.log else ""
