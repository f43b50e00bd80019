"""The feedback that a config's `feedback` key asks for."""

from dataclasses import replace

from experiments.config.schema.display import DisplayConfig, FeedbackConfig
from experiments.trials.trial import Feedback, Phase, Trial
from stimuli.colour import Colour


def with_feedback(trial: Trial, config: DisplayConfig, practice: bool) -> Trial:
    """Add the config's feedback to a trial that is due it and has none of its own."""
    entry = config.feedback_config()
    is_due = entry.when == "always" or (entry.when == "practice" and practice)
    if trial.feedback or not is_due:
        return trial
    correct = _phase(entry, config.text.correct, entry.correct_hz, entry.correct_colour)
    wrong = _phase(entry, config.text.wrong, entry.wrong_hz, entry.wrong_colour)
    return replace(trial, feedback=Feedback([correct], [wrong], entry.delay_s))


def describe_feedback(config: DisplayConfig, has_practice: bool) -> str:
    """Give a sentence for a Methods section, or nothing if there is no feedback."""
    entry = config.feedback_config()
    if entry.when == "never" or (entry.when == "practice" and not has_practice):
        return ""
    means = {"text": "in words", "tone": "by a tone", "both": "in words and by a tone"}[entry.by]
    trials = "each trial" if entry.when == "always" else "each practice trial"
    sentence = f"After {trials}, subjects were told {means} whether their answer was correct."
    for answer, colour in {"correct": entry.correct_colour, "wrong": entry.wrong_colour}.items():
        if colour:
            sentence += f" After a {answer} answer, the words were in {colour}."
    return sentence


def _phase(entry: FeedbackConfig, text: str, tone_hz: float, colour: Colour | None) -> Phase:
    words = "" if entry.by == "tone" else text
    pitch_hz = 0.0 if entry.by == "text" else tone_hz
    return Phase(
        entry.seconds, fixation=not words, text=words, tone_hz=pitch_hz, text_colour=colour
    )
