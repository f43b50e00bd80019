"""A study: a checked config with the files that it names."""

from dataclasses import dataclass, replace
from inspect import signature
from pathlib import Path

from engine import Design, Track
from experiments.config.design import DesignConfig, PopulationPrior
from experiments.config.designs import Designs
from experiments.config.document import Document
from experiments.config.lab_files import beside, file_of, read_source
from experiments.config.models import PosteriorKind
from experiments.config.procedure import ProcedureConfig
from experiments.errors import UserError, choose_from


@dataclass(frozen=True)
class Study:
    document: Document
    designs: Designs

    @property
    def config(self) -> DesignConfig:
        return self.designs.config

    @property
    def procedure(self) -> ProcedureConfig:
        if not isinstance(self.config, ProcedureConfig):
            raise UserError(
                f"{self.document.path} names no task, so it has no sessions or records; "
                "use it with psilab simulate or psilab fit"
            )
        return self.config

    @property
    def folder(self) -> Path:
        return self.document.path.parent

    def track(self, name: str, seed: int = 0) -> Track:
        """A fresh track, with its models checked."""
        return Track(self.design(name), seed)

    def design(self, track: str) -> Design:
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

    def with_prior(self, prior: PopulationPrior | None) -> "Study":
        if prior == self.designs.prior:
            return self
        if prior and prior.models.keys() != self.config.models.keys():
            problem = f"it is for the models {', '.join(prior.models)}; run psilab pool again"
            raise UserError(self.document.message(("population_prior",), problem))
        return replace(self, designs=replace(self.designs, prior=prior))


def load_study(
    path: str | Path, posterior: PosteriorKind | None = None, with_prior: bool = True
) -> Study:
    """Reads a config. `posterior` overrides that of every model."""
    from experiments.tasks import TASKS  # the tasks are written against Study

    document = Document(Path(path))
    task = document.data.get("task")
    if task is not None and str(task) not in TASKS:
        problem = f"there is no task {task}; {choose_from(str(task), TASKS)}"
        raise UserError(document.message(("task",), problem))
    config = document.validated(TASKS[task].config if task else DesignConfig)
    study = Study(document, Designs(config, _lab_sources(document, config), None, posterior))
    for name in config.models:
        with document.blame("models", name):
            study.designs.model(name)
    _refuse_misspelt_parameters(study)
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


def _lab_sources(document: Document, config: DesignConfig) -> dict[str, str]:
    sources = {}
    for keys, reference in config.lab_references().items():
        if file := file_of(reference):
            with document.blame(*keys):
                sources[file] = read_source(document.path.parent, file)
    return sources
