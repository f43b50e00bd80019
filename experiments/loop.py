"""A study's tracks as a loop in a lab's own PsychoPy script."""

import math
import numbers
import re
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self, override

from engine.arrays import Array
from engine.models.likelihoods import Likelihood
from engine.models.measured import Continuous
from experiments.errors import UserError, choose_from
from experiments.loading import load_study
from experiments.session.admission import Request, admit
from experiments.session.description import SHOWN_BY_SCRIPT
from experiments.session.milestones import PracticeFailed
from experiments.session.order import TableColumns
from experiments.session.script_stimuli import stimulus_problem
from experiments.session.series import SessionTrack
from experiments.session.session import Session
from experiments.session.tracks import TrackOrder
from experiments.storage.columns import CODED_COLUMNS, FIRST_COLUMNS, LAST_COLUMNS
from experiments.storage.headers import Result, Value, column
from experiments.storage.record import RecordedTrial
from experiments.storage.script_values import NUMERIC_COLUMNS
from experiments.terminal import say

_FIRST = {
    "onset": column("When the loop gave the trial, from the start of the session", "s"),
    "duration": column("From then until its response was added", "s"),
    **{name: FIRST_COLUMNS[name] for name in ("trial", "sitting", "trial_type")},
}
# What a script may give with any response, and what each column holds if it does not.
_SCRIPT_DEFAULTS = {"key": None, "response_time": None, "correct": None, "dropped_frames": 0}
_LAST = (*_SCRIPT_DEFAULTS, "response", "valid", "invalid_reason", "analysed")


class TrackLoop:
    """Gives each trial's values, and records each response before the next trial.

    It starts the subject's next session, or goes on with an unfinished one. Its methods have the
    names that PsychoPy's loops have, so `ExperimentHandler.addLoop` takes it.

    Args:
        config: A study's YAML file, with `sessions` and no `task` or `trial`.
        subject: The subject's ID.
        session: The name of a session, in place of the subject's next one.
        name: Heads its columns in an ExperimentHandler's table.
        columns: The names of any further values that `addResponse` will be given.
        participant: Answers to the config's `participants`.
        options: `pilot`, `seed`, `group`, `order`, `early` and `data`, as for `psilab run`.

    Attributes:
        thisTrial: The values of the trial under way.
        thisN: Its place in the whole session, from 0.
        finished: Whether the loop is over. Set it to end the sitting early.
        close: Call it to close the record at once. The end of the loop or the script does so too.

    Raises:
        UserError: If the config has a display of its own, or the subject cannot sit the session.
    """

    def __init__(
        self,
        config: str | Path,
        subject: str,
        session: str | None = None,
        *,
        name: str = "trials",
        columns: Sequence[str] = (),
        participant: Mapping[str, object] | None = None,
        **options: Any,
    ) -> None:
        study = self._study = load_study(config)
        if study.task:
            raise UserError(
                f"{config} has its own display, so use psilab run; or remove its task or trial"
            )
        answers = {key: str(value) for key, value in (participant or {}).items()}
        if options.get("data"):
            options["data"] = Path(options["data"])
        request = Request(str(subject), session, participant=answers, **options)
        self.name = name
        self.finished = False
        self.thisTrial: dict[str, Value] = {}
        self._experiment: Any = None
        self._trial_began: float | None = None  # while a trial awaits its response
        with ExitStack() as stack, study.locating_errors():
            admission = stack.enter_context(admit(study, request))
            self._order = _ScriptOrder(admission.plan, vary={})
            table = _table_columns(self._order, columns)
            self._script_columns = [
                *study.config.stimuli,
                *study.config.derived,
                *columns,
                *_SCRIPT_DEFAULTS,
            ]
            self._session = stack.enter_context(Session(admission, self._order, table))
            self._session.begin_sitting(paced_by="script")
            self.thisN = self._session.trial_number - 1
            self._session_began = time.monotonic() - self._session.elapsed_s()
            # Also when the script ends or quits with the loop unfinished.
            self.close = weakref.finalize(self, stack.pop_all().close)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Value]:
        if self._trial_began is not None and not self.finished:
            raise UserError("call addResponse on every trial, with None if there was no answer")
        if self.finished or self._session.finished:
            self.finished = True
            self.close()
            if self._experiment:
                self._experiment.loopEnded(self)
            raise StopIteration
        self.thisN += 1
        with self._study.locating_errors():
            self.thisTrial = self._session.next_trial()
        self._trial_began = time.monotonic()
        return dict(self.thisTrial)

    def __getstate__(self) -> dict[str, Any]:
        """An ExperimentHandler pickles its loops, and an open record cannot be pickled."""
        return {key: vars(self)[key] for key in ("name", "thisN", "thisTrial", "finished")}

    @property
    def trials_left(self) -> int:
        """The most main trials that are still to come."""
        return self._order.left

    @property
    def failed_practice(self) -> bool:
        """Whether the subject has failed every round of practice. The main trials still follow."""
        return self._order.practice.failed

    def addResponse(self, response: float | None, **cells: Any) -> None:
        """Record the trial, and only then learn from it.

        Args:
            response: 0 or 1, or up to the config's `responses` − 1. If the models give a density of
                settings, it is any number. None replaces the trial.
            cells: `response_time` in s, `key`, `correct`, `dropped_frames`, any of `columns`, and
                any dimension whose value as shown differs from the one asked for. An answered
                practice trial needs `correct` if the session has a `practice_pass`, and a model
                of response times needs `response_time`.

        Raises:
            UserError: If a value is not of its column's kind. Nothing is then recorded, and the
                trial still awaits its response.
        """
        if self._trial_began is None:
            raise UserError(
                "this trial has its response already; call addResponse once in each pass of the "
                "loop"
            )
        for name in cells:
            if name not in self._script_columns:
                raise UserError(
                    f"the table has no column {name}; list it in `columns`, or "
                    f"{choose_from(name, self._script_columns)}"
                )
        response = self._checked_response(response)
        row: dict[str, Value] = {
            **_SCRIPT_DEFAULTS,
            **self.thisTrial,
            **{name: self._checked(name, value) for name, value in cells.items()},
        }
        if response is not None:
            self._require_score(row)
            if "response_time" in self._likelihood.columns and row["response_time"] is None:
                raise UserError(
                    "the models need each answer's time, as in addResponse(1, response_time=0.52)"
                )
        shown = {name: row[name] for name in self._study.config.stimuli}
        as_asked = shown.items() <= self.thisTrial.items()
        if not as_asked and (problem := stimulus_problem(self._study.designs, [row])):
            raise UserError(f"the stimulus cannot be {shown}: {problem}")
        reason = None
        if response is None:
            reason = "missed"
        elif row["dropped_frames"]:
            reason = "dropped"
        row |= {
            "onset": round(self._trial_began - self._session_began, 6),
            "duration": round(time.monotonic() - self._trial_began, 6),
            "response": response,
            "valid": int(reason is None),
            "invalid_reason": reason,
        }
        self._session.record(RecordedTrial(self._session.row(row)))
        self._trial_began = None
        for milestone in self._order.take_milestones():
            if isinstance(milestone, PracticeFailed):
                _warn_of(milestone)
        for name in ("response", *cells):
            self.addData(f"{self.name}.{name}", row[name])

    def addData(self, name: str, value: object) -> None:
        """Pass a value to the ExperimentHandler alone, as Builder's routines do."""
        if self._experiment:
            self._experiment.addData(name, value)

    addOtherData = addData

    def setExp(self, experiment: Any) -> None:
        """Take the ExperimentHandler that this loop has been added to."""
        self._experiment = experiment

    def result(self) -> Result:
        """Give each track's estimates so far, as the finished record will have them."""
        return self._order.result()

    def thresholds(
        self, contexts: Mapping[str, ArrayLike], track: str | None = None
    ) -> tuple[Array, Array, Array]:
        """Give a surface track's threshold so far, and the ends of its 95% band.

        Args:
            contexts: The values of each other stimulus dimension, on the grid or off it.
            track: Its key in `result()`, if the session has several surfaces.

        Returns:
            The estimate, the lower end and the upper end, each in the shape of the values.

        Raises:
            UserError: If there is no such surface.
            DesignError: If a dimension is missing or unknown, or a value is outside its range.
        """
        surfaces = {t.heading: t.track for t in self._order.tracks.values() if t.is_surface}
        if not surfaces:
            raise UserError("this session maps no thresholds; give a track `rule: surface`")
        if track is None and len(surfaces) == 1:
            (track,) = surfaces
        if track not in surfaces:
            raise UserError(f"say which surface, as track=…; {choose_from(track or '', surfaces)}")
        return surfaces[track].thresholds(contexts)

    def _checked(self, name: str, given: object) -> Value:
        """Convert a value from the script for its column, or refuse it."""
        value = _as_python(given)
        config = self._study.config
        if name in NUMERIC_COLUMNS:
            numeric = NUMERIC_COLUMNS[name]
            if value is None:
                return numeric.default
            if isinstance(value, int | float) and math.isfinite(value) and numeric.allows(value):
                return value if name == "response_time" else int(value)
            wanted = numeric.wanted
        elif name in config.stimuli or name in config.derived:
            if isinstance(self.thisTrial[name], str):
                if isinstance(value, str):
                    return value
                wanted = "a text"
            else:
                if isinstance(value, int | float) and math.isfinite(value):
                    return value
                wanted = "a finite number"
        elif value is None or isinstance(value, int | float | str):
            return value
        elif name == "key":
            wanted = "the name of one key"
        else:
            return str(value)
        remedy = ". From a list, give the one value that counts" if isinstance(value, list) else ""
        raise UserError(f"{name} must be {wanted}, not {given!r}{remedy}")

    @property
    def _likelihood(self) -> Likelihood:
        """That of the trial under way, whose track may have models of its own."""
        series = self._order.series_of(self.thisTrial)
        if isinstance(series, SessionTrack) and series.track.design.models:
            return series.track.design.likelihood
        return self._study.designs.overall.likelihood

    def _checked_response(self, given: object) -> float | None:
        if given is None:
            return None
        response = _as_python(given)
        if isinstance(self._likelihood, Continuous):
            if isinstance(response, int | float) and math.isfinite(response):
                return response
            raise UserError(f"a response is None or a finite number, not {given!r}")
        if isinstance(response, int | float) and response in range(self._study.config.responses):
            return int(response)
        raise UserError(
            "a response is None or a whole number from 0 to "
            f"{self._study.config.responses - 1}, not {given!r}"
        )

    def _require_score(self, row: Mapping[str, Value]) -> None:
        """Only the script knows what is right, since a response of 1 may just mean "left"."""
        needs_score = row["trial_type"] == "practice" and self._order.entry.practice_pass
        if needs_score and row["correct"] is None:
            raise UserError(
                "this session has a practice_pass, so say whether each practice answer was right, "
                "as in addResponse(response, correct=True); or remove practice_pass"
            )


class _ScriptOrder(TrackOrder):
    """The usual order of tracks, whose description says that psilab did not show the trials."""

    @override
    def description(self) -> str:
        return f"{SHOWN_BY_SCRIPT}\n{super().description()}"


def _warn_of(failure: PracticeFailed) -> None:
    advice = "It comes again"
    if failure.was_last:
        advice = "That was the last round, so explain the task again before the main trials"
    say(
        f"Take care: the subject failed a round of practice, with {failure.share_correct:.0%} "
        f"correct. {advice}."
    )


def _table_columns(order: TrackOrder, from_script: Sequence[str]) -> TableColumns:
    """The columns of the session's table, with those that the script adds in the middle."""
    if isinstance(from_script, str):
        raise UserError(f"`columns` is a list of names; write columns=[{from_script!r}]")
    first = _FIRST | order.value_columns
    standard = LAST_COLUMNS | CODED_COLUMNS
    last = {name: standard[name] for name in _LAST} | order.probability_columns
    for name in from_script:
        if not isinstance(name, str) or not re.fullmatch(r"[^\t\r\n]+", name):
            raise UserError(f"{name!r} cannot name a column; give one line of text")
        if name in first or name in last:
            raise UserError(f"the table has a column {name} already; leave it out of `columns`")
    return first | {name: column("Given by the script") for name in from_script} | last


def _as_python(value: object) -> object:
    """Turn NumPy's values into Python's. NaN is missing, and so is PsychoPy's [] for no press."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return None if math.isnan(value) else float(value)
    if isinstance(value, list | tuple) and not value:
        return None
    return value
