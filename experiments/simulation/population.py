"""The simulated subjects of a study. Every command that simulates takes them from here."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from engine.arrays import Array, stream
from engine.models.formulas import Formula
from engine.simulation import draw_observers
from experiments.analysis.easy_trials import is_continuous
from experiments.config.design_table import Cell, DesignRow
from experiments.config.observers import MANNER, PLAIN, ObserverChoice
from experiments.config.schema.fields import require_known
from experiments.config.schema.grids import GridConfig
from experiments.config.schema.simulation import SimulatedSubject
from experiments.config.study import Study
from experiments.errors import UserError

_SPREAD, _VARIATION = range(2)  # streams of random numbers
# Of the built-in functions' parameters.
_POSITIVE = ("threshold", "slope", "sigma", "lapse", "guess", "kappa", "sd", "bound", "delay")
_USUAL_ACCURACY = "0.9"
_LEAST_SDS = 2.5  # from 0


class SimulatedPopulation:
    """Gives the true parameters of simulated subjects, who are numbered from 0.

    A subject depends on the config, the seed and their number alone, so they are the same person
    in every command, however many others there are. A config describes subjects in two ways:

    - `from_priors` draws anyone whom the priors allow, to find how well a design does over all of
      them (`simulate` and `plan`);
    - `simulation.rehearsal` states whom the experimenter expects: a typical subject, and how far
      people depart from that (`rehearse`, and `simulate` for power or a surface).

    Args:
        study: Has the priors, and the entry `simulation`.
        seed: Fixes every subject.
    """

    def __init__(self, study: Study, seed: int = 0) -> None:
        self._study = study
        self._config = study.config
        self._seed = seed

    def from_priors(self, subjects: range, track: str | None = None) -> dict[str, Array]:
        """Draw each parameter from its continuous prior, or as `simulation.observers` says.

        Args:
            subjects: Their numbers.
            track: One whose own parameters count in place of the study's.

        Returns:
            Each parameter's values, of shape (subjects,).
        """
        grids = self._config.parameters | self._config.simulation.observers
        if track:
            grids |= self._config.tracks[track].parameters
        distributions = [grid.build(name) for name, grid in grids.items()]
        return draw_observers(distributions, subjects, self._seed)

    def check_rehearsal(self) -> None:
        """Refuse a session or a parameter in `simulation` that the subjects do not have."""
        simulation = self._config.simulation
        with self._study.locating_errors():
            for name in simulation.rehearsal.sessions:
                keys = ("simulation", "rehearsal", "sessions", name)
                require_known(keys, name, self._config.sessions, "session")
            parameters = [
                name
                for session in self._config.sessions or [""]
                for name in self.typical_observer(session).values
            ]
            for name in simulation.variation:
                variation_keys = ("simulation", "variation", name)
                require_known(variation_keys, name, parameters, "simulated parameter")
        for row in self._study.table.rows:
            self._require_positive(row)

    def _require_positive(self, row: DesignRow) -> None:
        """With no grid a spread is linear, and one meant as a ratio would give values below 0."""
        entry = self.session_entry(row.cell.session)
        names = [k for k in entry.spread if k in _POSITIVE and self._grid(k) is None]
        if not names or entry.observer == "weibull_db":
            return
        try:
            typical = self.typical_values(row)
        except UserError:  # it depends on each trial's values
            return
        for name in names:
            if 0 < typical[name] < _LEAST_SDS * entry.spread[name]:
                raise UserError(
                    f"{name} has no grid, so its spread of {entry.spread[name]:g} is in its own "
                    f"units, and would take some subjects from {typical[name]:g} to below 0. Make "
                    f"the spread smaller, or give {name} a logarithmic grid under parameters"
                )

    def typical_observer(self, session: str) -> ObserverChoice:
        """Give the typical subject of a session. A parameter may be an expression."""
        entry = self.session_entry(session)
        if entry.observer is None:
            example = "von_mises or gaussian" if is_continuous(self._study) else PLAIN
            if self._config.surface_tracks:
                example = "weibull, whose threshold may be an expression over the other dimensions"
            raise UserError(
                f"the study has no model; name an observer under simulation.rehearsal, "
                f"such as {example}"
            )
        expressions = {"accuracy": _USUAL_ACCURACY} if entry.observer == PLAIN else {}
        varied = [*entry.spread, *self._config.simulation.variation]
        expressions |= {name: str(MANNER[name]) for name in varied if name in MANNER}
        if entry.observer in self._config.models:
            for parameter in self._study.designs.model(entry.observer).parameters:
                is_named = parameter.name in {*entry.spread, *self._config.simulation.variation}
                if parameter.free or is_named:
                    middle = parameter.values[len(parameter.values) // 2]
                    expressions[parameter.name] = f"{middle:.4g}"
        expressions |= entry.parameters
        for name in entry.spread:
            if name not in expressions:
                raise UserError(
                    f"simulation.rehearsal has a spread of {name}, but no such parameter"
                )
        return ObserverChoice.of(entry.observer, expressions)

    def typical_values(self, row: DesignRow) -> dict[str, float]:
        """Work out the parameters of the typical subject's model, in a row of the design table."""
        constant = {}
        if row.track:
            candidates = row.design.candidates
            constant = {
                k: v for k, v in candidates[0].items() if not np.ptp(candidates.dimensions[k])
            }
        known = {**constant, **row.known_values, **row.cell.context, "track": row.track}
        return self.typical_observer(row.cell.session).without(*MANNER).at(known)

    def departures(self, name: str, cell: Cell, count: int) -> Array:
        """Give how far the first `count` subjects lie from the typical one, of shape (count,).

        A departure is on the parameter's own scale, which is the natural logarithm's if its grid is
        logarithmic. It is `spread` times a normal deviate that a subject keeps in every cell, plus
        `variation` times one that is new in each.
        """
        spread = self.session_entry(cell.session).spread.get(name, 0)
        variation = self._config.simulation.variation.get(name, 0)
        key = zlib.crc32(name.encode())
        occasion = zlib.crc32(repr((cell.session, cell.day, cell.condition)).encode())
        of_subject = stream(self._seed, _SPREAD, key).normal(size=count)
        of_cell = stream(self._seed, _VARIATION, key, occasion).normal(size=count)
        return np.asarray(spread * of_subject + variation * of_cell).round(6)

    def parameters(self, typical: Mapping[str, float], cell: Cell, count: int) -> dict[str, Array]:
        """Give the first `count` subjects' parameters in one cell, each of shape (count,)."""
        parameters = {}
        for name, value in typical.items():
            departures = self.departures(name, cell, count)
            known = {"typical": np.full(count, value), "departure": departures}
            rule = Formula(self._departed(name, "typical", "departure"))
            parameters[name] = rule(known) if departures.any() else known["typical"]
        return parameters

    def observer(self, subject: int, cells: Sequence[Cell]) -> ObserverChoice:
        """Give one subject as the observer of a session, or of one day, that has these cells.

        Their parameters are those of `parameters`, but stay expressions where the config's are, so
        that they may depend on each trial's values too.
        """
        typical = self.typical_observer(cells[0].session)
        by_condition = {}
        for cell in cells:
            expressions = {}
            for name, value in typical.values.items():
                expressions[name] = str(value)
                if departure := self.departures(name, cell, subject + 1)[subject]:
                    expressions[name] = self._departed(name, f"({value})", f"{departure:f}")
            by_condition[cell.condition] = ObserverChoice.of(typical.name, expressions).values
        return ObserverChoice.by_conditions(typical.name, by_condition)

    def as_expressions(
        self, typical: ObserverChoice, cell: Cell, count: int
    ) -> tuple[dict[str, str], dict[str, Array]]:
        """Give the first `count` subjects of one cell by expressions that they all share.

        Returns:
            Each parameter's expression; and the subjects' departures, each of shape (count,), by
            the names that those expressions have for them.
        """
        expressions = {name: str(value) for name, value in typical.values.items()}
        own = {}
        for name, value in typical.values.items():
            if (departures := self.departures(name, cell, count)).any():
                own[f"departure_of_{name}"] = departures
                expressions[name] = self._departed(name, f"({value})", f"departure_of_{name}")
        return expressions, own

    def is_logarithmic(self, name: str) -> bool:
        """Say whether subjects depart from a parameter's typical value by a factor."""
        grid = self._grid(name)
        return grid is not None and grid.log

    def is_reflected(self, name: str) -> bool:
        """Say whether a draw below 0 is made positive, as it must be for a rate or an SD."""
        grid = self._grid(name)
        if grid is None:
            return name in MANNER
        return not grid.log and bool(grid.array().min() >= 0)

    def _grid(self, name: str) -> GridConfig | None:
        """A threshold with no grid of its own has that of the dimension that a surface is along."""
        along = self._config.surface_along if name == "threshold" else None
        return self._config.grid(name) or (self._config.grid(along) if along else None)

    def _departed(self, name: str, typical: str, departure: str) -> str:
        """The expression for a subject's value, from those for its two parts."""
        if self.is_logarithmic(name):
            return f"{typical} * exp({departure})"
        if name == "accuracy" and self._config.grid(name) is None:  # reflected at 1
            return f"1 - abs(1 - ({typical} + {departure}))"
        if self.is_reflected(name):
            return f"abs({typical} + {departure})"
        return f"{typical} + {departure}"

    def session_entry(self, session: str) -> SimulatedSubject:
        """Give the config's description of the subjects in one session.

        A session's entry adds to the general one, unless it names another observer.
        """
        general = self._config.simulation.rehearsal
        observer = general.observer or next(iter(self._config.models), None)
        if observer is None and not (self._config.tracks or is_continuous(self._study)):
            observer = PLAIN
        special = general.sessions.get(session, SimulatedSubject())
        if special.observer not in (None, observer):
            return special
        return SimulatedSubject(
            observer=observer,
            parameters=general.parameters | special.parameters,
            spread=general.spread | special.spread,
        )
