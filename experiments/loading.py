"""From a config file to a study, with its task if it has one."""

from importlib.util import find_spec
from pathlib import Path

from experiments.config.design import DesignConfig
from experiments.config.document import Document
from experiments.config.models import PosteriorKind
from experiments.config.protocol import ProtocolConfig
from experiments.config.study import Study, read_study
from experiments.errors import UserError


def load_study(
    path: str | Path, posterior: PosteriorKind | None = None, with_prior: bool = True
) -> Study:
    """Read and check a config.

    Args:
        path: The YAML file.
        posterior: `grid` or `particles` for every model, whatever the config says.
        with_prior: Whether to use the config's population prior.

    Raises:
        UserError: With the file, line and remedy of whatever is wrong.
    """
    return study_of(Document(Path(path)), posterior, with_prior)


def study_of(
    document: Document, posterior: PosteriorKind | None = None, with_prior: bool = True
) -> Study:
    """Do as `load_study` does, for a config that has been read already."""
    if document.data.get("task") is None and "trial" not in document.data:
        schema = ProtocolConfig if "sessions" in document.data else DesignConfig
        return read_study(document, schema, posterior, with_prior)
    _require_own_stimuli(document.path)
    # Only now, so that a rig script with a stimuli.py of its own can use a study with no display.
    from experiments.tasks import read_experiment

    return read_experiment(document, posterior, with_prior)


def _require_own_stimuli(config: Path) -> None:
    found, ours = find_spec("stimuli"), Path(__file__).parents[1] / "stimuli" / "__init__.py"
    if found and found.origin and Path(found.origin).resolve() != ours.resolve():
        raise UserError(
            f"{config} describes a display, which needs psilab's package stimuli, but "
            f"{found.origin} hides that. Rename it, or leave the display out of the config"
        )
