"""The preliminary session: the direction noise at which a subject is 75% correct."""

import numpy as np

from engine.opl.evidence import DIRECTIONS, direction_log_likelihood
from experiments.config.schema.sessions import Estimate
from experiments.session.estimates import estimated
from experiments.session.plan import Earlier
from experiments.storage.headers import column
from experiments.tasks.opl import layout
from experiments.tasks.opl.config import OplConfig
from experiments.tasks.opl.layout import CARDINALS
from experiments.trials.trial import Answers, Coding, Trial
from stimuli.library.patches import steps_shown

COLUMNS = {
    "place": column("Where the patch was"),
    "direction": column("The dots' mean direction"),
    "buttons": column("The two directions offered, from left to right"),
    "answer": column("The direction chosen"),
    "response": column("1 if that was correct"),
}


def trial(config: OplConfig, dots: int, direction_sd: float, rng: np.random.Generator) -> Trial:
    """Make a trial that shows one patch, and offers its direction beside one that is 90° away.

    Args:
        config: The study's config.
        dots: The number of dots in the patch.
        direction_sd: The SD of each step's direction, in radians.
        rng: Draws the place, the directions and the dots.
    """
    place, first = rng.integers(4, size=2)
    offered = rng.permutation([first, (first + 1) % 4])
    direction = rng.choice(offered)
    paths = config.patch(dots, direction_sd).positions(
        config.dots.speed_deg_s, DIRECTIONS[direction], rng
    )
    positions = (paths + layout.patch_centres(config)[place])[None]
    buttons = [CARDINALS[index] for index in offered]
    truth = CARDINALS[direction]
    return Trial(
        layout.dots_then(config, positions, layout.direction_question(config, buttons)),
        lambda answers: Coding(int(answers["answer"] == truth), answers["answer"] == truth),
        {"place": CARDINALS[place], "direction": truth, "buttons": ",".join(buttons)},
        config.timing.fixation_s,
        positions=positions,
    )


def ideal_answers(config: OplConfig, shown: Trial) -> Answers:
    """Choose the direction that makes the very steps shown most likely."""
    _, directions = steps_shown(shown.positions[0], config.dots.step_rate_hz)
    likelihood = direction_log_likelihood(directions, float(shown.columns["direction_sd"] or 0))
    offered = str(shown.columns["buttons"]).split(",")
    return {"answer": max(offered, key=lambda name: likelihood[CARDINALS.index(name)])}


def subject_threshold(config: OplConfig, earlier: Earlier) -> float:
    """Give the threshold, in radians, of the last preliminary session that is finished."""
    with_tracks = config.session_tracks()
    sessions = [label for label, day in config.session_days.items() if day.session in with_tracks]
    wanted = Estimate(
        estimate="threshold", session=sessions[0], widest_ratio=config.widest_threshold_ratio
    )
    return estimated(wanted, sessions, earlier, "", "or put a number in dots.direction_sd_rad")
