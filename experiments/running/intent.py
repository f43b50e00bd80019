"""Refuses a config that could be run, but would not do what its author meant.

These checks stand before each new session. A session that has begun goes on, and its records can
always be analysed.
"""

from collections.abc import Iterator

from engine.rules.bayesian import BayesianRule
from experiments.config.fields import Misplaced
from experiments.config.protocol import ProtocolConfig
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
    if isinstance(config := study.config, ProtocolConfig):
        with study.blaming():
            study.require_values_in_use()
            _require_modelled_dimensions(study, config)


def require_sound_typing(study: Study) -> None:
    """Make those of the checks without which trials would fail in ways that hide the cause.

    Raises:
        UserError: If numbers seem mistyped, or a column of psilab's would replace a named value.
    """
    if study.document.doubts:
        raise UserError("\n".join(study.document.doubts))
    if not isinstance(config := study.config, ProtocolConfig):
        return
    taken = RESERVED | {f"p_{model}" for model in config.models}
    if any(session.blocked for session in config.sessions.values()):
        taken.add("block")
    for keys in config.named_values():
        if keys[-1] in taken:
            problem = "psilab writes a column of this name itself; use another"
            raise UserError(study.document.message(keys, problem))


def _require_modelled_dimensions(study: Study, config: ProtocolConfig) -> None:
    """A rule that learns from a model takes stimuli that the model cannot tell apart as one."""
    for track, held in _tracks_in_use(config):
        design = study.designs.track(track)
        if not isinstance(design.rule, BayesianRule):
            continue
        ignored = [
            name
            for name, levels in design.candidates.columns.items()
            if levels.min() < levels.max()
            and name not in (*design.used_dimensions, *held, *config.analysis.together)
        ]
        if ignored:
            raise Misplaced(
                ("tracks", track),
                f"no model uses {listed(ignored)}, so this track would estimate one curve across "
                f"all their values. For a curve at each value, give each its own condition, as in "
                f"`conditions: {{first: {{values: {{{ignored[0]}: …}}}}}}`; or write a model that "
                f"uses them. If they are roved on purpose, declare that with "
                f"`analysis: {{together: [{', '.join(ignored)}]}}`",
            )


def _tracks_in_use(config: ProtocolConfig) -> Iterator[tuple[str, list[str]]]:
    """Each track of each session, with the dimensions that a condition or the like holds fixed."""
    for group in config.groups or [None]:
        for session in config.sessions_of(group):
            for condition, tracks in config.conditions_of(session).items():
                held = list(config.values_of(group, session, condition))
                yield from ((track, held) for track in tracks)
