"""The designs that a study's conditions give its tracks."""

from dataclasses import replace

from experiments.config.protocol import ProtocolConfig
from experiments.config.sessions import Estimate
from experiments.config.study import Study
from experiments.errors import UserError, choose_from


def in_each_condition(
    study: Study, only: str | None = None, track: str | None = None
) -> dict[str, Study]:
    """Give the study once for each way in which its values hold stimulus dimensions fixed.

    Args:
        study: With or without sessions.
        only: The one condition that is wanted.
        track: With no `only`, leave out the conditions that lack this track.

    Returns:
        Each by the name of the condition, or else the session and group, that has it. If they are
        all alike, one with an empty name.
    """
    config, held = study.config, dict[str, dict[str, object]]()
    conditions = config.conditions if isinstance(config, ProtocolConfig) else {}
    if only and only not in conditions:
        raise UserError(f"there is no condition {only}; {choose_from(only, conditions)}")
    if not isinstance(config, ProtocolConfig):
        return {"": study}
    for group in config.groups or [None]:
        for session in config.sessions_of(group):
            for condition, tracks in config.conditions_of(session).items():
                if not (condition == only if only else track in (None, *tracks)):
                    continue
                values = config.values_of(group, session, condition).items()
                fixed: dict[str, object] = {
                    k: v for k, v in values if k in config.stimuli and not isinstance(v, Estimate)
                }
                if fixed not in held.values():
                    longer = "-".join(filter(None, [condition, session, group]))
                    held[condition if condition and condition not in held else longer] = fixed
    studies = {name: _holding(study, fixed) for name, fixed in held.items()}
    return studies if only or len(studies) > 1 else {"": next(iter(studies.values()), study)}


def _holding(study: Study, fixed: dict[str, object]) -> Study:
    """A method that is a rule, and no track, takes the study's own stimuli: so hold those too."""
    if not fixed:
        return study
    config = study.config.with_fixed(fixed)
    grids = next(iter(config.tracks.values())).stimuli
    numeric = {name: grids[name] for name in fixed if name not in config.labels}
    config = config.model_copy(update={"stimuli": config.stimuli | numeric})
    return replace(study, designs=replace(study.designs, config=config))
