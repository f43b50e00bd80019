"""A study: a checked config with the files that it names."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from inspect import signature
from pathlib import Path

import numpy as np
from typing_extensions import Self

from engine import Design, DesignError, Track
from engine.models.candidates import labelled, values_in_words
from engine.models.formulas import is_text
from experiments.config.design import DesignConfig, PopulationPrior
from experiments.config.designs import Designs
from experiments.config.document import Document
from experiments.config.fields import Misplaced
from experiments.config.lab_files import beside, blaming_lab_files, file_of, read_source
from experiments.config.models import PosteriorKind
from experiments.config.tracks import TrackConfig
from experiments.errors import UserError, choose_from


@dataclass(frozen=True)
class Study:
    """Its `config`, and the engine's designs for its tracks."""

    document: Document
    designs: Designs

    @property
    def config(self) -> DesignConfig:
        """The checked config."""
        return self.designs.config

    @property
    def folder(self) -> Path:
        """The config's folder, from which it names files."""
        return self.document.path.parent

    def track(self, name: str, seed: int = 0) -> Track:
        """A fresh track, with its models checked."""
        return Track(self.design(name), seed)

    def design(self, track: str) -> Design:
        """Give a track's design, with its models checked."""
        if track not in self.config.tracks:
            raise UserError(f"there is no track {track}; {choose_from(track, self.config.tracks)}")
        with self.document.blame("tracks", track):
            design = self.designs.track(track)
            design.check()
        return design

    def check(self) -> None:
        """Tries every model at every stimulus and every point of its prior."""
        with self.document.blame("stimuli"):
            rivals = self.designs.rivals
        with self.document.blame("models"):
            rivals.check()
        for track in self.config.tracks:
            self.design(track)

    def require_values_in_use(self) -> None:
        """Refuse a value that changes no trial. With no display of psilab's, that is not known."""

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """Turn a fault of the config, or of a lab's file, into a message with its line."""
        try:
            with blaming_lab_files(self.designs.sources):
                yield
        except Misplaced as error:
            raise UserError(self.document.message(error.keys, str(error))) from None

    def with_fixed(self, values: Mapping[str, object]) -> Self:
        """Give the study with each dimension among these held at its value, on every track."""
        config = self.designs.config.with_fixed(values)
        same = config is self.designs.config
        return self if same else replace(self, designs=replace(self.designs, config=config))

    def with_prior(self, prior: PopulationPrior | None) -> Self:
        """Give the study with this population prior, or with its broad priors."""
        if prior == self.designs.prior:
            return self
        if prior and prior.models.keys() != self.config.models.keys():
            problem = f"it is for the models {', '.join(prior.models)}; run psilab pool again"
            raise UserError(self.document.message(("population_prior",), problem))
        return replace(self, designs=replace(self.designs, prior=prior))


def read_study(
    document: Document,
    schema: type[DesignConfig],
    posterior: PosteriorKind | None,
    with_prior: bool,
) -> Study:
    """Check a config against its schema, and read the files that it names."""
    config = document.validated(schema)
    study = Study(document, Designs(config, _lab_sources(document, config), None, posterior))
    for name in config.models:
        with document.blame("models", name):
            study.designs.model(name)
    _refuse_misspelt_parameters(study)
    for track in [None, *config.tracks.values()] if config.derived else ():
        _require_finite_derived(study, track)
    if config.population_prior is None or not with_prior:
        return study
    with document.blame("population_prior"):
        prior = Document(beside(study.folder, config.population_prior)).validated(PopulationPrior)
    return study.with_prior(prior)


def _refuse_misspelt_parameters(study: Study) -> None:
    """An optional argument, such as a lapse rate, would otherwise be left out in silence."""
    config = study.config
    scopes = {("tracks", name): track for name, track in config.tracks.items()}
    models = [study.designs.model(name) for name in config.models]
    for keys, track in scopes.items():
        with study.document.blame(*keys):
            models += [study.designs.model(name, track) for name in track.models or config.models]
    used = {source for model in models for source in model.arguments.values()}
    unfilled = {a for m in models for a in signature(m.function).parameters if a not in m.arguments}
    grids = {(): config.parameters} | {keys: track.parameters for keys, track in scopes.items()}
    for place, parameters in grids.items():
        for name in parameters if unfilled else ():
            if name not in used:
                remedy = choose_from(name, sorted(unfilled))
                problem = f"no model uses this, so remove or rename it; {remedy}"
                raise UserError(study.document.message((*place, "parameters", name), problem))


def _require_finite_derived(study: Study, track: TrackConfig | None) -> None:
    """Or a model that uses the derived value would get the blame."""
    with study.document.blame("stimuli"):
        candidates = study.designs.candidates(track)
    values = labelled(candidates.columns, candidates.labels)
    for name, formula in study.config.formulas.items():
        if values.keys() >= {*formula.names}:
            with study.document.blame("derived", name):
                found = values[name] = np.broadcast_to(formula(values), len(candidates))
                for row in () if is_text(found) else np.flatnonzero(~np.isfinite(found)):
                    where = values_in_words(candidates[row])
                    raise DesignError(f"this is {found[row]} where {where}; keep it finite")


def _lab_sources(document: Document, config: DesignConfig) -> dict[str, str]:
    sources = {}
    for keys, reference in config.lab_references().items():
        if file := file_of(reference):
            with document.blame(*keys):
                sources[file] = read_source(document.path.parent, file)
    return sources
