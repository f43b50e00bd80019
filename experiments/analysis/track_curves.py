"""Figures of each track's responses against its own model, in a study that has no model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from engine import Model, Observations
from engine.arrays import Array
from engine.group.contrasts import Cell
from engine.inference.comparison import compare
from experiments.analysis.analysis import Analysis
from experiments.analysis.curve_plots import POINTS, X, binned, mean_prediction
from experiments.analysis.panels import Choice, Panels
from experiments.analysis.record_trials import stimulus_columns
from experiments.analysis.track_models import is_forced_choice, modelled_tracks
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.figures.curves import plot_curves
from experiments.reports.figures.layout import Draw
from experiments.reports.prose import phrases
from experiments.storage.record import Record


@dataclass(frozen=True)
class _Run:
    """One subject's trials on one track.

    Attributes:
        study: Has the track's models.
        subject: As the tables name them.
        cell: The track, and the group, session and condition in which it ran.
        data: Its main trials.
        counts: Whether it counts in group results.
    """

    study: Study
    subject: str
    cell: Cell
    data: Observations
    counts: bool

    @cached_property
    def fit(self) -> tuple[Model, Array]:
        """The likeliest model, with draws from its posterior. A record keeps only the targets."""
        design = self.study.designs.track(self.cell["track"])
        fits = compare(design, self.data)
        evidence = [fits[model.name].log_evidence for model in design.models]
        model = design.models[int(np.argmax(evidence + design.log_model_priors))]
        return model, fits[model.name].draws

    def predicted(self, stimuli: dict[str, Array]) -> Array:
        """Give the probability of the highest response at each stimulus."""
        return mean_prediction(*self.fit, stimuli)


@dataclass(frozen=True)
class TrackCurves:
    """Lays out a panel for each track that has a model of choices, in each of its cells.

    Attributes:
        study: One with no model of its own.
        records: With only the rows that analyses use.
        counts: Says whether one condition of a record counts in group results.
    """

    study: Study
    records: Sequence[Record]
    counts: Callable[[Record, str], bool]

    def __call__(self, analysis: Analysis, choice: Choice) -> Panels:
        """Lay out those who count, or else the subjects that `choice.where` names.

        Raises:
            UserError: If the choice gives a column a place, or names one that there is not.
        """
        if choice.x or choice.hue or choice.col:
            raise UserError("each track's curve has a panel of its own; choose only with where")
        cells = [{"subject": run.subject, **run.cell} for run in self._runs]
        levels = {k: list(dict.fromkeys(c[k] for c in cells)) for cell in cells[:1] for k in cell}
        choice = choice.checked(levels)
        runs = [run for run, cell in zip(self._runs, cells, strict=True) if choice.keeps(cell)]
        if "subject" not in (choice.where or ()):
            runs = [run for run in runs if run.counts] or runs
        panels: dict[tuple[str, ...], list[_Run]] = {}
        for run in runs:
            panels.setdefault(tuple(run.cell.values()), []).append(run)
        titles = [analysis.naming.cell(self._told_apart(own[0])) for own in panels.values()]
        pooled = any(own[1:] for own in panels.values())
        caption = phrases("captions").track_curves(pooled)
        return Panels([self._panel(analysis, own) for own in panels.values()], titles, caption)

    def _told_apart(self, run: _Run) -> Cell:
        """The levels that a panel's title needs: its track, and what differs within that track."""
        alike = [other.cell for other in self._runs if other.cell["track"] == run.cell["track"]]
        return {
            name: level
            for name, level in run.cell.items()
            if name == "track" or any(cell[name] != level for cell in alike)
        }

    @cached_property
    def _runs(self) -> list[_Run]:
        designs = modelled_tracks(self.study, self.records)
        runs = []
        for record in self.records:
            header = record.header
            for condition, track in header.track_results:
                rows = [
                    row
                    for row in record.rows
                    if row.text("track") == track and condition in ("", row.text("condition"))
                ]
                if not (rows and track in designs and designs[track].likelihood.discrete):
                    continue
                table = pd.DataFrame(map(dict, rows), dtype=object)
                responses = table["response"].to_numpy(float)
                counts = responses[:, None] == np.arange(designs[track].outcomes)
                stimuli = stimulus_columns(self.study, table)
                data = Observations.from_counts(stimuli, counts.astype(float))
                cell = {"group": header.group or "", "session": header.session}
                cell |= {"condition": condition, "track": track}
                subject = f"sub-{header.subject}"
                runs.append(_Run(self.study, subject, cell, data, self.counts(record, condition)))
        return runs

    def _panel(self, analysis: Analysis, runs: Sequence[_Run]) -> Draw:
        config = self.study.config
        track = runs[0].cell["track"]
        data = Observations.stacked([run.data for run in runs])
        used = self.study.designs.track(track).used_dimensions
        varied = [name for name in used if any(np.ptp(run.data.stimuli[name]) for run in runs)]
        if len(varied) != 1 or varied[0] in config.labels:  # no one curve holds these trials
            predicted = np.concatenate([run.predicted(dict(run.data.stimuli)) for run in runs])
            return partial(
                plot_curves,
                binned(predicted, data.counts),
                pd.DataFrame({X: [0.0, 1.0], "probability": [0.0, 1.0]}),
                X,
                y_label="Observed proportion",
                labels={X: "Predicted proportion"},
            )
        (along,) = varied
        shown = data.stimuli[along]
        log_x = (config.stimuli | config.tracks[track].stimuli)[along].log and shown.min() > 0
        x = (np.geomspace if log_x else np.linspace)(shown.min(), shown.max(), POINTS)
        lines = []
        for number, run in enumerate(runs):
            held = {name: np.full(POINTS, values[0]) for name, values in run.data.stimuli.items()}
            probability = run.predicted(held | {along: x})
            lines.append(pd.DataFrame({X: x, "probability": probability, "subject": number}))
        each = pd.concat(lines, ignore_index=True)
        return partial(
            plot_curves,
            binned(shown, data.counts, log_x),
            each.groupby(X, as_index=False)[["probability"]].mean(),
            X,
            faint=each if runs[1:] else None,
            log_x=log_x,
            y_label=analysis.naming.response_axis(is_forced_choice(track, self.records)),
            labels={X: config.axis(along)},
        )
