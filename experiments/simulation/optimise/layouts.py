"""The config that a layout of stimuli gives, and whether the display could show it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from engine import DesignError
from engine.planning import Layout, Range, Span
from engine.rules.bayesian import BayesianRule
from engine.rules.random import Random
from experiments.config.document import Document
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
    """The ways in which one track's stimuli may be laid out. None stands for the config's own.

    Attributes:
        study: As it is.
        track: Its name.
        allowed: The range of each dimension that may change.
        monitor: In place of the config's.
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
            if any(name in held for held in holdings):
                raise UserError(
                    f"--allow {name}: the study's values or conditions hold this dimension "
                    "fixed, so no track chooses it; allow another"
                )
        if self.monitor and not self.study.task:
            raise UserError(f"{self.study.document.path} has no task or trial; leave out --monitor")
        _ = self.trial_seconds  # refuses an unknown monitor

    @cached_property
    def grids(self) -> dict[str, DimensionConfig]:
        """The track's own, now, of the dimensions that may change."""
        grids = self.study.config.stimuli | self.study.config.tracks[self.track].stimuli
        return {name: grids[name] for name in self.allowed}

    def text(self, layout: Layout | None) -> str:
        """Give the config's text, with its comments."""
        text = self.study.document.text
        for (name, old), span in zip(self.grids.items(), layout or (), strict=False):
            grid = {"from": _number(span.low), "to": _number(span.high), "steps": str(span.steps)}
            grid |= {"log": "true"} if span.log else {}
            unit = old.unit or self.study.config.stimuli[name].unit
            grid |= {"unit": unit} if unit else {}
            if DimensionConfig.model_validate(grid | {"unit": old.unit}) != old:
                remark = f"From psilab plan; {name} was {grid_in_words(old)}."
                text = with_value(text, self._keys(name), grid, remark)
        return text

    def studied(self, layout: Layout | None) -> Study:
        """Give the study with this layout."""
        path = self.study.document.path
        return self.study if layout is None else study_of(Document(path, self.text(layout)))

    def problem(self, layout: Layout) -> str:
        """Say why the models could not take this layout, or the display could not show it."""
        try:
            study = self.studied(layout)
            study.check()
            with study.locating_errors():
                for preflight in self._preflights(study):
                    canvas = preflight.appearance().canvas(preflight.nominal_rate_hz)
                    for problem in preflight.trial_problems(canvas):
                        return problem
        except (UserError, DesignError) as error:  # its line is one of a file not yet written
            return re.sub(rf"^{re.escape(str(self.study.document.path))}:\d+: ", "", str(error))
        return ""

    @cached_property
    def trial_seconds(self) -> float | None:
        """A trial's length with its share of practice and catch trials, if psilab shows it."""
        for preflight in self._preflights(self.study):
            return preflight.schedule.seconds(preflight.nominal_rate_hz) / preflight.schedule.left
        return None

    def changing(self) -> set[str]:
        """Name the track, and those that share a grid that may change."""
        shared = [name for name in self.allowed if self._keys(name)[0] == "stimuli"]
        return {self.track, *(track for name in shared for track in self._sharing(name))}

    def like_the_present(self, limits: Iterable[Range]) -> Layout:
        """Give the layout within these limits that is most like the config's own."""
        grids = zip(self.grids.values(), limits, strict=True)
        return tuple(Span.like(grid.array(), ends) for grid, ends in grids)

    def _preflights(self, study: Study) -> Iterator[Preflight]:
        """Give the checks of each session that has a track whose stimuli may change."""
        if study.task:
            changing, tracks = self.changing(), study.config.session_tracks()
            sessions = [name for name, own in tracks.items() if changing.intersection(own)]
            yield from preflights(study, self.monitor, sessions)

    def _sharing(self, name: str) -> list[str]:
        return [key for key, track in self.study.config.tracks.items() if name not in track.stimuli]

    def _keys(self, name: str) -> Keys:
        """The study's grid changes, unless that would alter another track's steps or cycle."""
        sharing = self._sharing(name)
        others = (self.study.designs.track(key).rule for key in sharing if key != self.track)
        if self.track in sharing and all(
            isinstance(rule, BayesianRule | Random) for rule in others
        ):
            return "stimuli", name
        return "tracks", self.track, "stimuli", name


def usual_track(study: Study) -> str:
    """Name the first track whose rule seeks information, or else the first."""
    names = list(study.config.tracks)
    if not names:
        raise UserError(f"{study.document.path} has no track to plan; add one under tracks")
    return next((n for n in names if isinstance(study.design(n).rule, BayesianRule)), names[0])


def grid_in_words(grid: DimensionConfig) -> str:
    """Describe a grid of numbers: "0.6 to 9 in 10 steps"."""
    values = grid.array()
    if grid.values and len(values) <= 8:
        return ", ".join(map(_number, values))
    kind = "values" if grid.values else "steps of equal ratio" if grid.log else "steps"
    return f"{_number(values[0])} to {_number(values[-1])} in {len(values)} {kind}"


def _number(value: float) -> str:
    return f"{value:.12g}"
