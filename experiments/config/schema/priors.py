"""Priors that are learnt from data: from earlier subjects, or from a subject's day before."""

from dataclasses import replace

from pydantic import Field

from engine import Model, Normal
from engine.models.model import LearntPrior
from experiments.config.schema.fields import Entry, Positive
from experiments.config.schema.grids import NormalPrior


class PooledModel(Entry):
    """One model's learnt prior: its weight, and a normal density for each parameter."""

    prior: Positive
    broad_share: float = Field(gt=0, le=1)
    parameters: dict[str, NormalPrior]

    def applied_to(self, model: Model) -> Model:
        """Give the model with this prior, mixed with `broad_share` of its own."""
        normals = {name: Normal(normal.mean, normal.sd) for name, normal in self.parameters.items()}
        return replace(model, prior=self.prior, population=LearntPrior(normals, self.broad_share))


class PopulationPrior(Entry):
    """The file that `psilab pool` writes."""

    data_set: str
    subjects: list[str]
    models: dict[str, PooledModel]
