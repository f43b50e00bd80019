"""Refuses a config that could be run, but would not do what its author meant.

These checks stand before each new session. A session that has begun goes on, and its records can
always be analysed.
"""

from difflib import get_close_matches

from engine.rules.bayesian import BayesianRule
from experiments.config.schema.fields import ConfigError
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.wording import listed
from experiments.storage.columns import RESERVED


def require_clear_intent(study: Study) -> None:
    """Refuse mistyped numbers, names that clash or do nothing, and tracks that pool in silence.

    Raises:
        UserError: With the line of the first such thing, and how to say what was meant.
    """
    require_sound_typing(study)
    with study.locating_errors():
        _require_values_in_use(study)
        _require_modelled_dimensions(study)


def require_sound_typing(study: Study) -> None:
    """Make those of the checks without which trials would fail in ways that hide the cause.

    Raises:
        UserError: If numbers seem mistyped, or a column of psilab's would replace a named value.
    """
    if study.document.warnings:
        raise UserError("\n".join(study.document.warnings))
    config = study.config
    if not config.sessions:  # it then has no table of trials
        return
    taken = RESERVED | {f"p_{model}" for model in config.models}
    if any(session.blocked for session in config.sessions.values()):
        taken.add("block")
    for keys in config.named_values():
        if keys[-1] in taken:
            problem = "psilab writes a column of this name itself; use another"
            raise UserError(study.document.message(keys, problem))


def _require_values_in_use(study: Study) -> None:
    """Only a task can say which values its trials read; a lab's script may use any."""
    in_use = study.task.values_in_use() if study.task else None
    if in_use is None:
        return
    for keys in study.config.named_values():
        name = str(keys[-1])
        # A derived value may be wanted only as a column, and a dimension has its own check.
        if keys[0] in ("stimuli", "derived") or name in (*in_use, *study.config.recorded_only):
            continue
        near = get_close_matches(name, in_use, 1)
        remedy = f"Did you mean {near[0]}? If not, use it" if near else "Use it"
        raise ConfigError(
            keys,
            f"no phase uses {name}, so it would change nothing that the subject sees. {remedy} "
            "in the trial. If it stands for something outside the display, such as a drug, "
            f"declare that with `recorded_only: [{name}]` at the top level",
        )


def _require_modelled_dimensions(study: Study) -> None:
    """A rule that learns from a model takes stimuli that the model cannot tell apart as one."""
    pooled = study.config.analysis.together
    rows = (row for row in study.table.rows if row.cell.session and row.track)
    for track, held in dict.fromkeys((row.track, tuple(row.values)) for row in rows):
        design = study.designs.track(track)
        if not isinstance(design.rule, BayesianRule):
            continue
        ignored = [
            name
            for name, levels in design.candidates.dimensions.items()
            if levels.min() < levels.max() and name not in (*design.used_dimensions, *held, *pooled)
        ]
        if ignored:
            raise ConfigError(
                ("tracks", track),
                f"no model uses {listed(ignored)}, so this track would estimate one curve across "
                f"all their values. For a curve at each value, give each its own condition, as in "
                f"`factors: {{{ignored[0]}: […]}}`; or write a model that "
                f"uses them. If they are roved on purpose, declare that with "
                f"`analysis: {{together: [{', '.join(ignored)}]}}`",
            )


def guess_warnings(study: Study) -> list[str]:
    """Name the surfaces whose guess rate is not the level of chance, as it nearly always should be.

    A rate of 0 declares a task whose answer is yes or no.
    """
    config = study.config
    if not config.response_is_correctness() or config.answers_on_a_scale():
        return []
    chance = 1 / study.choices
    rates = {k: (track.model_extra or {})["guess"] for k, track in config.surface_tracks.items()}
    return [
        f"track {name} has a guess rate of {guess:g}, but with {study.choices} answers chance is "
        f"usually {chance:.3g}; a wrong rate biases every threshold"
        for name, guess in rates.items()
        if guess and abs(guess - chance) > 0.005
    ]
