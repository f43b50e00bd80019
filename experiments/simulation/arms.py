"""The conditions that a power analysis compares, and its simulated subjects in each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine import Model
from engine.arrays import Array, stream
from experiments.config.observers import ObserverChoice
from experiments.config.protocol import ProtocolConfig
from experiments.config.sessions import Estimate
from experiments.config.study import Study
from experiments.errors import UserError, choose_from


@dataclass(frozen=True)
class Arm:
    """What a group's subjects do in one condition, on one day.

    Attributes:
        cell: The level of each factor that varies.
        group: Empty if there are none.
        tracks: Interleaved.
        values: Those that expressions may use. Any that is a dimension is held.
        typical: The parameters of the typical subject.
    """

    cell: dict[str, str]
    group: str
    tracks: tuple[str, ...]
    values: Mapping[str, object]
    typical: Mapping[str, float]


def draw_subjects(
    study: Study, model: Model, arms: Sequence[Arm], count: int, seed: int
) -> list[dict[str, Array]]:
    """Give each arm's parameters, (count,) each. A subject departs from the rest alike in all."""
    simulation, found = study.config.simulation, [dict[str, Array]() for _ in arms]
    for parameter in model.parameters:
        name = parameter.name
        normal = stream(seed, *name.encode()).normal(size=(count, 1 + len(arms)))
        if count > 1 + len(
            arms
        ):  # exactly standard and uncorrelated, so that the pool adds no error
            normal = np.sqrt(count) * np.linalg.qr(normal - normal.mean(axis=0)).Q
        own = simulation.rehearsal.spread.get(name, 0) * normal[:, 0]
        for arm, values, noise in zip(arms, found, normal.T[1:], strict=True):
            typical, shift = arm.typical[name], own + simulation.variation.get(name, 0) * noise
            drawn = typical * np.exp(shift) if parameter.logarithmic else typical + shift
            values[name] = drawn.clip(parameter.low, parameter.high) if parameter.free else drawn
    return found


def arms_of(study: Study, effects: Mapping[str, float]) -> tuple[Model, list[Arm]]:
    """Give the simulated subjects' model, and the study's conditions.

    With `effects`, there are two: the first of those, and the same with each effect added.
    """
    config = study.config
    name = config.simulation.rehearsal.observer or next(iter(config.models), None)
    if name not in config.models or not config.tracks:
        raise UserError(
            "--power needs a track, and simulated subjects who follow one of the study's models"
        )
    model = study.designs.rivals.model(name)
    known = [parameter.name for parameter in model.parameters]
    for key in (key for key in (*effects, *config.simulation.variation) if key not in known):
        raise UserError(f"model {name} has no parameter {key}; {choose_from(key, known)}")
    arms: list[Arm] = []
    for arm in _arms(study, model):
        if arm.typical.keys() - {*known}:
            raise UserError(
                f"--power takes only the parameters of model {name}: {', '.join(known)}"
            )
        arms.append(arm)
    if effects:
        changed = {key: value + effects.get(key, 0) for key, value in arms[0].typical.items()}
        first = replace(arms[0], cell={"condition": "baseline"})
        arms = [first, replace(first, cell={"condition": "changed"}, typical=changed)]
    for arm, parameter in ((arm, parameter) for arm in arms for parameter in model.free):
        if not parameter.low <= (value := arm.typical[parameter.name]) <= parameter.high:
            raise UserError(
                f"the simulated subjects' {parameter.name} would be {value:g}, outside its range; "
                "widen that"
            )
    factors = [factor for factor in arms[0].cell if len({arm.cell[factor] for arm in arms}) > 1]
    for factor in factors[:-1]:  # one that the later ones imply, as a condition may its session
        rest = [other for other in factors if other != factor]
        if len({tuple(arm.cell[other] for other in rest) for arm in arms}) == len(arms):
            factors = rest
    return model, [
        replace(arm, cell={factor: arm.cell[factor] for factor in factors}) for arm in arms
    ]


def _arms(study: Study, model: Model) -> Iterator[Arm]:
    config, rehearsal = study.config, study.config.simulation.rehearsal
    middle = {p.name: str(p.values[len(p.values) // 2]) for p in model.parameters}
    if not isinstance(config, ProtocolConfig):
        yield Arm(
            {},
            "",
            (next(iter(config.tracks)),),
            {},
            ObserverChoice.of("", middle | rehearsal.parameters).at({}),
        )
        return
    for group in config.groups or [""]:
        for session, day in config.visits.values():
            entry = rehearsal.sessions.get(session, rehearsal)
            observer = ObserverChoice.of("", middle | entry.parameters)
            for condition, tracks in config.conditions_of(session).items():
                if tracks and session in config.sessions_of(group):
                    cell = {
                        "group": group,
                        "session": session,
                        "condition": condition,
                        "day": str(day or ""),
                    }
                    given = config.values_of(group, session, condition).items()
                    values = {k: v for k, v in given if not isinstance(v, Estimate)}
                    held = {
                        k: g.values[0]
                        for k, g in config.tracks[tracks[0]].stimuli.items()
                        if g.values and not g.values[1:]
                    }
                    typical = observer.at(
                        {**held, **values, **cell, "day": day, "trial_type": "main"}
                    )
                    yield Arm(cell, group, tuple(tracks), values, typical)
