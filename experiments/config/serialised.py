"""A study's designs as text, from which another process or computer rebuilds them."""

import copyreg
import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from experiments.config.designs import Designs
from experiments.config.schema.priors import PopulationPrior
from experiments.config.schema.study import StudyConfig
from experiments.errors import UserError

_KEYS_OF_DESIGNS = {"study", "responses", "stimuli", "parameters", "models", "tracks"}


def _digest_of_code() -> str:
    """Hash the source that a job's result rests on, alike on every system."""
    root = Path(__file__).parents[2]
    patterns = (
        "engine/**/*.py",
        "experiments/config/**/*.py",
        "experiments/analysis/observer_fit.py",
        "experiments/simulation/analysed.py",
        "experiments/simulation/job.py",
        "experiments/simulation/methods.py",
        "experiments/simulation/surface_job.py",
    )
    paths = [path for pattern in patterns for path in root.glob(pattern)]
    sources = {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in paths}
    return hashlib.sha256(json.dumps(sources, sort_keys=True).encode()).hexdigest()


CODE = _digest_of_code()  # at import, since a worker may outlive the files that it loaded


def require_code(code: str) -> None:
    """Refuse to work for a run whose `CODE` is not this process's."""
    if code != CODE:
        raise UserError(
            "a worker has other psilab code than this run; install the same psilab on every "
            "worker, restart them, and give the same command"
        )


@dataclass(frozen=True)
class SerialisedDesigns:
    """All that a worker needs to rebuild a study's designs, the lab's model files included.

    Attributes:
        text: JSON. It is part of every checkpoint's name, and holds a hash of psilab's own code.
    """

    text: str

    @classmethod
    def of(cls, designs: Designs) -> "SerialisedDesigns":
        """Describe a study's designs, leaving out the keys that cannot change them."""
        config = designs.config.model_dump(mode="json", include=_KEYS_OF_DESIGNS)
        parts: dict[str, object] = {
            "code": CODE,
            "config": config | {"derived": _derived_from_stimuli(designs.config)},
            "sources": designs.sources,
            "prior": designs.prior and designs.prior.model_dump(),
            "posterior": designs.posterior,
            "balanced": designs.balanced,
        }
        return cls(json.dumps(parts))

    @lru_cache(1)  # noqa: B019 (a study's tables are meant to outlive one job)
    def rebuild(self) -> Designs:
        """Give the designs again, in any process."""
        parts = json.loads(self.text)
        require_code(parts["code"])
        prior = parts["prior"] and PopulationPrior.model_validate(parts["prior"])
        config = StudyConfig.model_validate(parts["config"])
        return Designs(
            config, parts["sources"], prior, parts["posterior"], tuple(parts["balanced"])
        )


# Designs hold a lab's functions, which do not pickle, so they travel to a worker as their text.
copyreg.pickle(
    Designs, lambda designs: (SerialisedDesigns.rebuild, (SerialisedDesigns.of(designs),))
)


def _derived_from_stimuli(config: StudyConfig) -> dict[str, str]:
    """The derived values that a model can use. The others rest on what a trial varies."""
    derived: dict[str, str] = {}
    for name, formula in config.model_formulas.items():
        if all(source in config.stimuli or source in derived for source in formula.names):
            derived[name] = config.derived[name]
    return derived
