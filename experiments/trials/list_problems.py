"""Traces a problem with a session's trials to the rows and columns of its list.

The checks speak of all the trials at once. So the rows at fault are found by checking fewer, and a
column is at fault if another row's value in its place takes the problem away.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from engine import DesignError
from experiments.config.schema.fields import ConfigError
from experiments.config.schema.lists import LIST_INDEX, ListCell, TrialList
from experiments.trials.trial import Trial
from stimuli.errors import DisplayError

Check = Callable[[Sequence[Trial]], list[str] | None]  # gives problems, or raises the first
_REFUSALS = (DesignError, DisplayError)
_MOST_ROWS = 5  # that are named
_MOST_SUSPECTS = 50
_SAMPLES = 8
_BATCH = 100


@dataclass(frozen=True)
class ListCheck:
    """One check of trials, whose problems say where in the list they come from.

    Attributes:
        trial_list: The study's.
        check: Lists the problems of some trials, or raises an error for the first.
        remade: Makes a trial again, with other values in some of the list's columns.
    """

    trial_list: TrialList
    check: Check
    remade: Callable[[Trial, Mapping[str, ListCell]], Trial]

    def __call__(self, trials: Sequence[Trial]) -> list[str]:
        """Check trials. Any problem or error that is not the list's fault stays as it is."""
        try:
            problems = self.check(trials) or []
        except _REFUSALS as error:
            if traced := self._traced(trials):
                raise type(error)("\n".join(traced.values())) from None
            raise
        traced = self._traced(trials) if problems else {}
        kinds = {_kind(problem) for _, problem in traced}
        return [*(each for each in problems if _kind(each) not in kinds), *traced.values()]

    def _traced(self, trials: Sequence[Trial]) -> dict[tuple[int, str], str]:
        """The message for each of the first few rows at fault, by the row and its problem."""
        in_order = sorted(trials, key=_index)
        samples = _spread(in_order)
        everywhere = set.intersection(*(set(self._problems([trial])) for trial in samples))
        traced: dict[tuple[int, str], str] = {}
        for trial in islice(self._suspects(in_order, everywhere), _MOST_SUSPECTS):
            for problem in self._problems([self.remade(trial, {})]):
                if columns := self._columns_at_fault(trial, problem, samples):
                    place = self.trial_list.place(_index(trial), columns)
                    traced[_index(trial), problem] = f"{place}: {problem}"
            if len(traced) >= _MOST_ROWS:
                break
        return traced

    def _suspects(self, trials: Sequence[Trial], everywhere: set[str]) -> Iterator[Trial]:
        """One trial of each row that has a problem which others do not."""
        last = None
        for start in range(0, len(trials), _BATCH):
            batch = trials[start : start + _BATCH]
            if set(self._problems(batch)) - everywhere:
                for trial in batch:
                    if _index(trial) != last and set(self._problems([trial])) - everywhere:
                        last = _index(trial)
                        yield trial

    def _columns_at_fault(self, trial: Trial, problem: str, others: Sequence[Trial]) -> list[str]:
        """Those that can take this kind of problem away, or failing that, can change it."""
        mending = []
        changing = []
        for name, cells in self.trial_list.columns.items():
            after = []
            for cell in {cells[_index(other) - 1] for other in others} - {trial.columns[name]}:
                try:
                    after.append(self._problems([self.remade(trial, {name: cell})]))
                except ConfigError:  # that value does not go with the rest of this row
                    continue
            if any(_kind(problem) not in map(_kind, problems) for problems in after):
                mending.append(name)
            if any(problem not in problems for problems in after):
                changing.append(name)
        return mending or changing

    def _problems(self, trials: Sequence[Trial]) -> list[str]:
        try:
            return self.check(trials) or []
        except _REFUSALS as error:
            return [str(error)]


def _index(trial: Trial) -> int:
    return int(trial.columns[LIST_INDEX] or 0)


def _spread(trials: Sequence[Trial]) -> list[Trial]:
    """A few trials, each of another row, from all over the list."""
    one_for_each_row = list({_index(trial): trial for trial in trials}.values())
    return one_for_each_row[:: -(-len(one_for_each_row) // _SAMPLES)]


def _kind(problem: str) -> str:
    """A problem without its numbers, which differ from row to row."""
    return re.sub(r"[-\d.,]+", "", problem)
