"""One analysis: each subject's estimates, and all that is worked out from them when asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from experiments.analysis.cautions import fit_cautions
from experiments.analysis.diagnostics import Diagnostics
from experiments.analysis.fits import Fits
from experiments.analysis.group import GroupEstimates, group_estimates
from experiments.analysis.layout import Layout
from experiments.analysis.naming import Naming
from experiments.analysis.panels import Choice, Panels
from experiments.analysis.rows import Caution, Exclusion, Quantity, SubjectEstimate
from experiments.analysis.surfaces.surfaces import Surfaces
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.schema.study import StudyConfig
from experiments.reports.report import Fields, Report

Section = Callable[[Report, Fits], None]  # adds a paper's own figures, if they apply


@dataclass
class Source:
    """What the records or the tables add to an analysis of their trials.

    Attributes:
        report: Has the title and the notice, and any findings, sections and Methods of their own.
        numbers: Their keys for `--json`.
        cautions: What is amiss with them.
        notes: What was read and what was left out, as the terminal says it.
        pooled: The columns under `analysis.together` that had several levels to pool.
        has_easy_trials: Whether the subjects were checked on easy trials.
        screened: Whether their choices were checked, with no model, for reversed keys and one key.
        held_out: As `Task.held_out`.
        sections: Further figures of the fits.
    """

    report: Report
    numbers: Fields = field(default_factory=dict)
    cautions: list[Caution] = field(default_factory=list)
    notes: Sequence[str] = ()
    pooled: Sequence[str] = ()
    has_easy_trials: bool = False
    screened: bool = False
    held_out: tuple[str, str] | None = None
    sections: Sequence[Section] = ()


@dataclass(frozen=True)
class Analysis:
    """A study's estimates, whether they came from models, surfaces, measures or tracks.

    Attributes:
        config: The study's.
        settings: The config's, with the command's options.
        source: Where the trials came from.
        layout: The columns that set the estimates apart.
        quantities: What was estimated; with models, under the leading one.
        estimates: Everyone's, under every model.
        exclusions: Who does not count.
        fits: The models' fits, if there are any.
        method: How the estimates were made, if not by fitting models.
        figures: Those that only its measures or surfaces have, by name, such as `roc`.
        beside: The surfaces or measures of a study that has other estimates too. They have cells
            of their own, since a model takes in levels that a measure keeps apart.
        surfaces: The threshold surfaces, if its estimates are of those.
    """

    config: StudyConfig
    settings: AnalysisConfig
    source: Source
    layout: Layout
    quantities: Sequence[Quantity] = ()
    estimates: Sequence[SubjectEstimate] = ()
    exclusions: Sequence[Exclusion] = ()
    fits: Fits | None = None
    method: str = ""
    figures: Mapping[str, Callable[["Analysis", Choice], Panels]] = field(default_factory=dict)
    beside: "Analysis | None" = None
    surfaces: Surfaces | None = None

    @classmethod
    def of_fits(cls, fits: Fits, source: Source) -> "Analysis":
        """Make the analysis of a study that has models."""
        rows = (fits.quantities(fits.model), fits.estimates, fits.exclusions)
        return cls(fits.config, fits.settings, source, fits.layout, *rows, fits)

    @property
    def parts(self) -> list["Analysis"]:
        """This analysis, and then any that stand beside it."""
        return [self, *self.beside.parts] if self.beside else [self]

    @property
    def left_out(self) -> list[Exclusion]:
        """The exclusions of all its parts."""
        return [row for part in self.parts for row in part.exclusions]

    def with_beside(self, other: "Analysis") -> "Analysis":
        """Give this analysis with another as its last part."""
        return replace(self, beside=self.beside.with_beside(other) if self.beside else other)

    @property
    def naming(self) -> Naming:
        """The config's words."""
        return Naming(self.config)

    @property
    def model(self) -> str:
        """The name of the model that the group's results are of; empty if there is none."""
        return self.fits.model.name if self.fits else ""

    @cached_property
    def counted(self) -> list[SubjectEstimate]:
        """The estimates under that model of those who count."""
        return [row for row in self.estimates if row.counted and row.model == self.model]

    @cached_property
    def groups(self) -> list[GroupEstimates]:
        """Each quantity's means and tests."""
        return list(group_estimates(self.quantities, self.counted, self.layout))

    @cached_property
    def groups_with_everyone(self) -> list[GroupEstimates]:
        """The same for the worded quantities with no one left out; none if no one is."""
        everyone = [row for row in self.estimates if row.model == self.model]
        if len(everyone) == len(self.counted) or not self.counted:
            return []
        worded = [quantity for quantity in self.quantities if quantity.worded]
        return list(group_estimates(worded, everyone, self.layout))

    @cached_property
    def diagnostics(self) -> Diagnostics | None:
        """The tests of the fits."""
        return Diagnostics(self.fits) if self.fits else None

    @cached_property
    def cautions(self) -> list[Caution]:
        """All that stands in the way of taking the results at face value."""
        of_fits = fit_cautions(self.diagnostics, self.quantities) if self.diagnostics else []
        return [*of_fits, *self.source.cautions]
