"""A written trial, as a Methods section would put it."""

from pydantic import JsonValue

from experiments.trials.config import PhaseConfig, QuestionConfig, Shown, TrialStudyConfig
from stimuli.devices.keys import key_cap

# By the end of a parameter's name, longest first.
_UNITS = {
    "_cd_m2": " cd/m²",
    "_cycles": " cycles",
    "_c_deg": " c/deg",
    "_deg_s": " deg/s",
    "_deg": "°",
    "_hz": " Hz",
    "_s": " s",
}
_NOUNS = {"gabor": "a Gabor", "dots": "random dots", "text": "text", "image": "an image"}


def describe_trial(config: TrialStudyConfig) -> str:
    """Describe the phases, the values that vary, the answers and their coding."""
    trial = config.trial
    phases = "; then ".join(map(_phase, trial.phases))
    sentences = [
        f"On a background of {config.background_cd_m2:g} cd/m², with a "
        f"{config.fixation.size_deg:g}° fixation dot, each trial showed {phases}.",
        *(f"Here {name} = {text}." for name, text in config.derived.items()),
    ]
    if trial.vary:
        levels = (f"{k} ({', '.join(map(str, v))})" for k, v in trial.vary.items())
        sentences.append(
            f"Every combination of {' and '.join(levels)} came equally often on each track, in "
            "shuffled cycles."
        )
    sentences += [
        f"{name} was drawn uniformly from {span.low:g} to {span.high:g}."
        for name, span in trial.random.items()
    ]
    sentences += [_question(name, question) for name, question in trial.every_question.items()]
    sentences.append(f"The response was coded as {trial.response or trial.correct}.")
    return " ".join(sentences)


def _phase(phase: PhaseConfig) -> str:
    shown = " and ".join(map(_stimulus, phase.show))
    if phase.fixation == "false":
        shown = f"{shown}, without the dot," if shown else "a blank"
    length = _amount(phase.seconds, " s") if phase.seconds else _amount(phase.frames, " frames")
    ends = f"until the {phase.until}" if phase.until else f"for {length}"
    limit = f" (at most {length})" if phase.until and (phase.seconds or phase.frames) else ""
    if phase.first_seconds:
        limit = f" ({_amount(phase.first_seconds, ' s')} at first, and after each break or pause)"
    tone = f" with a tone of {_amount(phase.tone_hz, ' Hz')}" if phase.tone_hz else ""
    return f"{shown or 'the dot alone'}{tone} {ends}{limit}"


def _stimulus(shown: Shown) -> str:
    parameters = []
    for name, value in shown.parameters.items():
        ending = next((ending for ending in _UNITS if name.endswith(ending)), "")
        words = name.removesuffix(ending).replace("_", " ")
        parameters.append(f"{words} {_amount(value, _UNITS.get(ending, ''))}")
    parameters += [f"only where {shown.when}"] * bool(shown.when)
    noun = _NOUNS.get(shown.kind, f"a {shown.kind.rpartition(':')[2]}")
    return f"{noun} ({', '.join(parameters)})" if parameters else noun


def _amount(value: JsonValue, unit: str) -> str:
    if value in ("black", "white"):
        return str(value)
    return f"[{value}]{unit}" if unit and " " in str(value) else f"{value}{unit}"


def _question(name: str, question: QuestionConfig) -> str:
    ways = [", ".join(f"{key_cap(key)} for {answer}" for key, answer in question.answers.items())]
    ways += [f"on-screen buttons for {', '.join(question.buttons)}"] * bool(question.buttons)
    limit = f", within {question.response_window_s:g} s" if question.response_window_s else ""
    return f"The {name} was given with {' or '.join(filter(None, ways))}{limit}."
