"""The config that a layout of stimuli gives, and whether the display could show it.

A layout is one evenly spaced grid for each stimulus dimension that may change.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

from engine import DesignError
from engine.rules.bayesian import BayesianRule
from engine.rules.random import Random
from engine.stimulus_search import Layout, Range, Span
from experiments.config.editing import Keys, with_value
from experiments.config.schema.grids import DimensionConfig
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.loading import study_of
from experiments.presentation.dry_run import preflights
from experiments.presentation.preflight import Preflight
from experiments.simulation.methods import distinct_holdings


@dataclass(frozen=True)
class Layouts:
    """The ways in which one track's stimuli may be laid out.

    Attributes:
        study: The study with its present stimuli.
        track: The name of the track.
        allowed: The lowest and highest value of each dimension that may change.
        monitor: A monitor's name or file, in place of the config's.

    Raises:
        UserError: If a name is unknown, or a dimension cannot change.
    """

    study: Study
    track: str
    allowed: Mapping[str, Range]
    monitor: str | None = None

    def __post_init__(self) -> None:
        config = self.study.config
        self.study.design(self.track)  # refuses an unknown name
        holdings = distinct_holdings(self.study, track=self.track).values()
        for name in self.allowed:
            if name not in config.stimuli:
                remedy = choose_from(name, config.stimuli)
                raise UserError(f"--allow {name}: there is no such stimulus dimension; {remedy}")
            if name in config.labels:
                raise UserError(f"--allow {name}: this dimension holds texts, and so has no range")
            if name in config.balanced_dimensions():
                raise UserError(f"--allow {name}: trial.vary sets this dimension; allow another")
            if any(name in held for held in holdings):
                raise UserError(
                    f"--allow {name}: the study's values or conditions hold this dimension "
                    "fixed, so no track chooses it; allow another"
                )
        if self.monitor and not self.study.task:
            raise UserError(f"{self.study.document.path} has no task or trial; leave out --monitor")
        _ = self.trial_seconds  # refuses an unknown monitor

    @cached_property
    def present_grids(self) -> dict[str, DimensionConfig]:
        """The grid that the track now has, for each dimension that may change."""
        grids = self.study.config.stimuli | self.study.config.tracks[self.track].stimuli
        return {name: grids[name] for name in self.allowed}

    @cached_property
    def trial_seconds(self) -> float | None:
        """A trial's length with its share of practice and catch trials, if psilab shows it."""
        preflight = next(self._preflights(self.study), None)
        if preflight is None:
            return None
        return preflight.schedule.seconds(preflight.nominal_rate_hz) / preflight.schedule.left

    def study_with(self, layout: Layout) -> Study:
        """Give the study with this layout, checked like any other config.

        Only its document's data change, since editing the text is slow.
        """
        document = deepcopy(self.study.document)
        for name, grid in self._changed_grids(layout).items():
            entry = document.data
            for key in self._keys(name)[:-1]:
                entry = entry.setdefault(key, {})
            entry[name] = grid
        return study_of(document)

    def text_with(self, layout: Layout) -> str:
        """Give the config's text with this layout, and with all its comments."""
        text = self.study.document.text
        for name, grid in self._changed_grids(layout).items():
            remark = f"From psilab plan; {name} was {grid_in_words(self.present_grids[name])}."
            text = with_value(text, self._keys(name), grid, remark)
        return text

    def problem(self, layout: Layout) -> str:
        """Say why the models or the display could not take this layout; empty if they could."""
        try:
            study = self.study_with(layout)
            study.check()
            with study.locating_errors():
                for preflight in self._preflights(study):
                    canvas = preflight.appearance().canvas(preflight.nominal_rate_hz)
                    if problem := next(iter(preflight.trial_problems(canvas)), ""):
                        return problem
        except (UserError, DesignError) as error:
            # The file and the line are left out, since the file does not have this layout.
            return re.sub(rf"^{re.escape(str(self.study.document.path))}:\d+: ", "", str(error))
        return ""

    def affected_tracks(self) -> set[str]:
        """Name the track, and every other that shares a grid which may change."""
        shared = [name for name in self.allowed if self._keys(name)[0] == "stimuli"]
        return {self.track}.union(*map(self._tracks_sharing, shared))

    def closest_to_present(self, limits: Iterable[Range]) -> Layout:
        """Give the layout within these limits that is most like the present stimuli."""
        grids = zip(self.present_grids.values(), limits, strict=True)
        return tuple(Span.like(grid.array(), ends) for grid, ends in grids)

    def _changed_grids(self, layout: Layout) -> dict[str, dict[str, str]]:
        """The config's entry for each dimension in which the layout differs from the present."""
        changed = {}
        for (name, present), span in zip(self.present_grids.items(), layout, strict=True):
            grid = {"from": _number(span.low), "to": _number(span.high), "steps": str(span.steps)}
            if span.log:
                grid["log"] = "true"
            if unit := present.unit or self.study.config.stimuli[name].unit:
                grid["unit"] = unit
            if DimensionConfig.model_validate(grid | {"unit": present.unit}) != present:
                changed[name] = grid
        return changed

    def _preflights(self, study: Study) -> Iterator[Preflight]:
        """Give the checks of each session that has a track whose stimuli may change."""
        if study.task:
            affected = self.affected_tracks()
            by_session = study.config.session_tracks()
            sessions = [name for name, tracks in by_session.items() if affected & set(tracks)]
            yield from preflights(study, self.monitor, sessions)

    def _tracks_sharing(self, dimension: str) -> list[str]:
        """Name the tracks that use the study's grid of a dimension, having none of their own."""
        tracks = self.study.config.tracks
        return [name for name, track in tracks.items() if dimension not in track.stimuli]

    def _keys(self, dimension: str) -> Keys:
        """Say where in the config a dimension's new grid goes.

        It replaces the study's, unless that would alter another track's steps or cycle.
        """
        sharing = self._tracks_sharing(dimension)
        rules = (self.study.designs.track(name).rule for name in sharing if name != self.track)
        if self.track in sharing and all(isinstance(rule, BayesianRule | Random) for rule in rules):
            return "stimuli", dimension
        return "tracks", self.track, "stimuli", dimension


def default_track(study: Study) -> str:
    """Name the first track whose rule seeks information, or else the first track."""
    names = list(study.config.tracks)
    if not names:
        raise UserError(f"{study.document.path} has no track to plan; add one under tracks")
    return next((n for n in names if isinstance(study.design(n).rule, BayesianRule)), names[0])


def grid_in_words(grid: DimensionConfig) -> str:
    """Describe a grid of numbers, as "0.6 to 9 in 10 steps"."""
    values = grid.array()
    if grid.values and len(values) <= 8:
        return ", ".join(map(_number, values))
    steps = "steps of equal ratio" if grid.log else "steps"
    noun = "values" if grid.values else steps
    return f"{_number(values[0])} to {_number(values[-1])} in {len(values)} {noun}"


def _number(value: float) -> str:
    return f"{value:.12g}"
