"""Takes stimuli that follow a setting through its whole range, for the checks before a session."""

from collections.abc import Iterator, Sequence

from experiments.trials.scales import Scale
from experiments.trials.trial import Trial
from stimuli.library import Canvas, Stimulus

_SETTINGS = 72  # intervals along a range, which is every 5° of a circle
_MOST_STEPS = 360  # a scale with no more steps than this is tried at every one
# So many kinds of trial are tried throughout, and the rest at the ends and the middle. Each trial
# of a session is tried throughout before it is shown.
_KINDS_TRIED_THROUGHOUT = 40


def at_every_setting(trials: Sequence[Trial]) -> Iterator[Trial]:
    """Yield trials with only plain stimuli, for each of many settings of any adjustment."""
    kinds = set()
    for trial in trials:
        followed = {stimulus.question for stimulus in trial.adjusted}
        if not followed:
            yield trial
            continue
        scales = {q.name: q.scale for q in trial.questions if q.scale and q.name in followed}
        kind = tuple(tuple(phase.show) for phase in trial.phases)
        if kind in kinds:  # only its timing or its questions can be new
            yield trial.at_settings({name: scale.low for name, scale in scales.items()})
            continue
        kinds.add(kind)
        throughout = len(kinds) <= _KINDS_TRIED_THROUGHOUT
        for name, scale in scales.items():
            # Any other adjustment is meanwhile at each of its ends.
            for end in ("low", "high") if len(scales) > 1 else ("low",):
                others = {key: getattr(other, end) for key, other in scales.items()}
                for setting in _settings(scale) if throughout else _few_settings(scale):
                    yield trial.at_settings(others | {name: setting})


def restart_problem(trials: Sequence[Trial], canvas: Canvas) -> str | None:
    """Check that no moving stimulus would start again whenever the subject changed it."""
    followers = {stimulus: trial for trial in trials for stimulus in trial.adjusted}
    for adjusted, trial in list(followers.items())[:_KINDS_TRIED_THROUGHOUT]:
        scale = next(q.scale for q in trial.questions if q.scale and q.name == adjusted.question)
        for stimulus in map(adjusted.make, scale.spread(3)):
            kind = type(stimulus)
            if kind.adjusted_frames is Stimulus.adjusted_frames and stimulus.needs(canvas).moves:
                return (
                    f"the stimulus {kind.__name__} moves, and would start again at each change of "
                    "the setting; give its class an `adjusted_frames` method"
                )
    return None


def _settings(scale: Scale) -> list[float]:
    steps = round(scale.width / scale.step) if scale.step else 0
    intervals = steps if 0 < steps <= _MOST_STEPS else _SETTINGS
    return scale.spread(intervals + (not scale.circular))


def _few_settings(scale: Scale) -> list[float]:
    return scale.spread(4 if scale.circular else 3)
