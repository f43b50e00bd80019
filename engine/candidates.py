"""The stimuli that a track may choose from."""

import math

import numpy as np

from engine.arrays import Columns
from engine.errors import DesignError

MAX_CANDIDATES = 100_000


class Candidates:
    """Every combination of the values of each stimulus dimension."""

    def __init__(self, dimensions: Columns) -> None:
        self._count = math.prod(len(values) for values in dimensions.values())
        if not 0 < self._count <= MAX_CANDIDATES:
            raise DesignError(
                f"the stimulus grids give {self._count:,} combinations; "
                f"use between 1 and {MAX_CANDIDATES:,}"
            )
        mesh = np.meshgrid(*dimensions.values(), indexing="ij")
        self.columns = {
            name: values.ravel().astype(float)
            for name, values in zip(dimensions, mesh, strict=True)
        }

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: int) -> dict[str, float]:
        return {name: float(values[row]) for name, values in self.columns.items()}
