"""The task of a study whose trial is written in its config."""

import itertools
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from typing_extensions import override

from engine.arrays import stream
from engine.models.formulas import Formula, needed_for
from experiments.config.lab_files import Sources
from experiments.config.schema.fields import ConfigError, KeyPath
from experiments.config.schema.grids import is_word
from experiments.config.study import Study
from experiments.config.terms import Scope, Term, Values
from experiments.storage.headers import column
from experiments.trials.arrays import ELEMENT_SEED, ArrayTemplate
from experiments.trials.config import (
    MAIN_QUESTION,
    PhaseConfig,
    QuestionConfig,
    TrialConfig,
    TrialStudyConfig,
    question_keys,
)
from experiments.trials.extremes import RandomRanges, spanning
from experiments.trials.methods import describe_trial
from experiments.trials.task import Task
from experiments.trials.templates import StimulusTemplate
from experiments.trials.trial import RESPONSE_TIME, Answers, Button, Coding, Phase, Question, Trial
from experiments.trials.validation import learns_from_choices
from stimuli.geometry import Box
from stimuli.library import Canvas, Stimulus

_BUTTON_GAP_DEG = 2.0
_EXAMPLE_DRAWS = 16
_SCATTERED_ARRAYS = 40  # draws in which arrays are checked for overlaps
_SCALE_CHOICES = 100  # a setting is seldom correct by chance
_MOST_ROUNDING = 0.05  # of a phase's stated duration


class _PhaseTemplate:
    """Makes one phase from each trial's values."""

    def __init__(
        self,
        keys: KeyPath,
        config: PhaseConfig,
        scope: Scope,
        sources: Sources,
        adjusted: Mapping[str, str],
    ) -> None:
        self._config = config
        self._terms = {
            key: Term.checked((*keys, key), text, scope)
            for key in ("seconds", "first_seconds", "frames", "fixation", "tone_hz", "marker")
            if (text := getattr(config, key)) is not None
        }
        self._show = [
            (ArrayTemplate if shown.indices else StimulusTemplate)(
                (*keys, "show", index), shown, scope, sources, adjusted
            )
            for index, shown in enumerate(config.show)
        ]
        self.arrays = [shown for shown in self._show if isinstance(shown, ArrayTemplate)]
        self.follows = {shown.follows for shown in self._show}
        parts: list[Term | StimulusTemplate | ArrayTemplate] = [*self._terms.values(), *self._show]
        self.names = {name for part in parts for name in part.names}
        single = [shown for shown in self._show if shown not in self.arrays]
        self.terms = [*self._terms.values(), *(term for shown in single for term in shown.terms)]

    def __call__(self, values: Values, questions: dict[str, Question]) -> Phase:
        def number(key: str, high: float, whole: bool = False) -> Any:
            return self._terms[key].number(values, 0, high, whole) if key in self._terms else None

        show: list[Stimulus] = []
        for shown in self._show:
            show += shown(values) if isinstance(shown, ArrayTemplate) else [shown(values)]
        return Phase(
            seconds=number("seconds", 3600),
            show=tuple(show),
            until=questions.get(self._config.until or ""),
            listen=questions.get(self._config.listen or ""),
            fixation=bool(number("fixation", 1, whole=True)),
            frames=number("frames", 1e6, whole=True),
            tone_hz=number("tone_hz", 20_000) or 0,
            first_seconds=number("first_seconds", 3600),
            marker=number("marker", 255, whole=True),
            time_from=self._config.time_from,
        )


class WrittenTask(Task):
    """Makes trials from the config's `trial`.

    Raises:
        ConfigError: If an expression uses a name that does not exist, or a dimension shows nowhere.
    """

    config_type = TrialStudyConfig
    config: TrialStudyConfig

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        config = self.config
        trial = config.trial
        self.vary = trial.vary
        self._adjusted = trial.adjusted_names
        self._questions = {name: _question(name, q) for name, q in trial.every_question.items()}
        self.choices = len(trial.levels) or _SCALE_CHOICES
        is_continuous = bool(trial.scale) or trial.uses_response_time
        self._any_response = is_continuous and not learns_from_choices(study)
        levels = {**trial.vary, **{name: q.levels for name, q in trial.every_question.items()}}
        labels = config.context_labels | config.labels
        labels |= {k: [*map(str, v)] for k, v in levels.items() if v and is_word(v[0])}
        labels |= config.previous_labels(labels)
        scope = Scope([*config.given_names(), *config.derived, *trial.random], labels)
        for name, text in config.derived.items():  # only now are the texts of `vary` known
            Term.checked(("derived", name), text, scope)
        self._phases = [
            _PhaseTemplate(
                ("trial", "phases", place), phase, scope, study.designs.sources, self._adjusted
            )
            for place, phase in enumerate(trial.phases)
        ]
        self._arrays = [array for phase in self._phases for array in phase.arrays]
        self._random_arrays = [array for array in self._arrays if array.is_random]
        self._starts = {
            name: Term.checked((*question_keys(name), q.scale.key, "start"), q.scale.start, scope)
            for name, q in trial.every_question.items()
            if q.scale and q.scale.start is not None
        }
        answered = [*self._questions, *trial.adjusted_names, RESPONSE_TIME]
        self._coding_terms = _coding_terms(trial, Scope([*scope.names, *answered], labels))
        self._scored = Term.checked(("trial", "scored"), trial.scored or "true", scope)
        names = {
            name for term in (*self._coding_terms.values(), self._scored) for name in term.names
        }
        self._names_coded = sorted(names - self._coding_terms.keys())
        self._coding_cached = lru_cache(10_000)(self._work_out_coding)
        self._random = RandomRanges(trial.random, config.derived_from_random())
        self._example_draws = [self._random.draw(stream(seed)) for seed in range(_EXAMPLE_DRAWS)]
        self.columns = {
            **{name: column("Drawn uniformly on each trial") for name in trial.random},
            "response": column(f"What the tracks learn from: {trial.response_expression}"),
        }
        self._require_every_dimension()
        self._require_something_to_adjust()

    @override
    def trial(self, values: Values, rng: np.random.Generator) -> Trial:
        drawn = self._random.draw(rng)
        return self._trial(values, drawn, int(rng.integers(2**63)) if self._random_arrays else 0)

    @override
    def examples(self, values: Values) -> Iterable[Trial]:
        # One of a few draws, so that the checks meet the same stimuli again and again.
        index = 0
        if self.config.trial.random or self._random_arrays:
            index = zlib.crc32(repr(values).encode()) % _EXAMPLE_DRAWS
        return [self._trial(values, self._example_draws[index], index)]

    @override
    def extremes(self, all_values: Sequence[Values]) -> Iterator[tuple[int, Trial]]:
        shown = sorted(self._names_shown())
        shows_random = bool(self.config.trial.random.keys() & {*shown})
        if not (shows_random or self._random_arrays):
            return
        places = spanning(all_values, shown)
        scales = {name: self._questions[q].scale for name, q in self._adjusted.items()}
        ends = [
            {name: scale.spread(2)[end] for name, scale in scales.items() if scale}
            for end in (0, -1)
        ]
        for place, settings in itertools.product(places, ends if scales else [{}]):
            given = all_values[place]
            for drawn in self._extreme_draws({**given, **settings}):
                yield place, self._trial(given, drawn)
                values = {**given, **settings, **self._random.with_derived(drawn, given)}
                for array in self._random_arrays:
                    for one_element in array.extremes(values):
                        yield place, self._trial({**given, **one_element}, drawn)
        if self._arrays or any(len(phase.show) > 1 for phase in self.config.trial.phases):
            # They might overlap.
            draws = self._random.scattered() if shows_random else self._example_draws
            for number, drawn in enumerate(draws[:_SCATTERED_ARRAYS] if self._arrays else draws):
                yield places[0], self._trial(all_values[places[0]], drawn, number)

    def _extreme_draws(self, values: Values) -> list[dict[str, float]]:
        """An array's expressions are taken to their extremes at its first and its last element."""
        terms = [term for phase in self._phases for term in phase.terms]
        draws = self._random.extremes(terms, values)
        for array in self._arrays:
            drawn = self._random.with_derived(draws[-1], values)
            elements = array.elements({**values, **drawn}, seed=0)
            for own in elements[:1] + elements[-1:]:
                draws += self._random.extremes(array.terms, {**values, **own})
        return list({tuple(draw.values()): draw for draw in draws}.values())

    @override
    def expressions(self) -> Sequence[Formula]:
        parts: list[_PhaseTemplate | ArrayTemplate] = [*self._phases, *self._arrays]
        return [term.formula for part in parts for term in part.terms]

    @override
    def values_in_use(self) -> set[str]:
        # A condition may change only what is asked. What varies from trial to trial must show.
        trial = self.config.trial
        coded = self._with_their_sources(self._names_coded)
        return self._names_shown() | (coded - {*trial.vary, *trial.random}) | {*self._questions}

    @override
    def depends_on_day(self) -> bool:
        used = self._names_shown() | self._with_their_sources(self._names_coded)
        return "day" in used or any("day" in f.names for f in self.config.formulas.values())

    @override
    def description(self, session: str) -> str:
        return describe_trial(self.config)

    @override
    def problems(self, canvas: Canvas, trials: Sequence[Trial]) -> list[str]:
        rate_hz = canvas.refresh_hz
        for trial in trials:
            for place, phase in enumerate(trial.phases, 1):
                shown_s = (phase.refreshes(rate_hz) or 0) / rate_hz
                if phase.seconds and abs(shown_s / phase.seconds - 1) > _MOST_ROUNDING:
                    return [
                        f"phase {place} is to last {1000 * phase.seconds:.4g} ms, but whole frames "
                        f"at {rate_hz:.4g} Hz make that {1000 * shown_s:.4g} ms; use a multiple of "
                        f"{1000 / rate_hz:.4g} ms, or state it in frames"
                    ]
        return []

    def _trial(self, given: Values, drawn: dict[str, float], element_seed: int = 0) -> Trial:
        trial = self.config.trial
        drawn = self._random.with_derived(drawn, given)
        values = {**given, **drawn, ELEMENT_SEED: element_seed}
        questions = self._questions | {name: self._started(name, values) for name in self._starts}
        phases = [phase(values, questions) for phase in self._phases]
        awaited = {phase.until for phase in trial.phases}
        phases += [
            Phase(question.response_window_s, until=questions[name])
            for name, question in trial.every_question.items()
            if name not in awaited
        ]
        return Trial(phases, partial(self._code, values), drawn, trial.inter_trial_s)

    def _started(self, name: str, values: Values) -> Question:
        question = self._questions[name]
        scale = question.scale
        assert scale
        start = self._starts[name].number(values, scale.low, scale.high)
        return replace(question, scale=replace(scale, start=scale.nearest(start)))

    def _code(self, values: Values, answers: Answers) -> Coding:
        given = []
        for name in self._names_coded:
            question = self._adjusted.get(name, name)
            given.append(answers[question] if question in answers else values[name])
        return self._coding_cached(*given)

    def _work_out_coding(self, *given: Any) -> Coding:
        known = dict(zip(self._names_coded, given, strict=True))
        for name, term in self._coding_terms.items():
            if name == "correct":
                known[name] = term.number(known, 0, 1, whole=True)
            elif self._any_response:
                known[name] = term.number(known, -math.inf, math.inf)
            else:
                known[name] = term.number(known, 0, self.config.responses - 1, whole=True)
        correct = bool(known["correct"]) if "correct" in known else None
        if not self._scored.number(known, 0, 1, whole=True):
            correct = None
        return Coding(known.get("response", known.get("correct")), correct)

    def _names_shown(self) -> set[str]:
        parts: list[_PhaseTemplate | Term] = [*self._phases, *self._starts.values()]
        return self._with_their_sources(name for part in parts for name in part.names)

    def _with_their_sources(self, names: Iterable[str]) -> set[str]:
        """These names, and all that they are derived from."""
        used = set(names)
        for formula in needed_for(used, self.config.formulas).values():
            used.update(formula.names)
        return used

    def _require_something_to_adjust(self) -> None:
        phases = list(zip(self.config.trial.phases, self._phases, strict=True))
        for name, question in self._adjusted.items():
            if not any(
                entry.until == question and name in phase.follows for entry, phase in phases
            ):
                raise ConfigError(
                    (*question_keys(question), "adjust", "name"),
                    f"the subject would see nothing change; use {name} in a stimulus of a phase "
                    f"that has `until: {question}`",
                )

    def _require_every_dimension(self) -> None:
        used = self._names_shown() | {*self.config.recorded_only, *self.config.observed_dimensions}
        for name, grid in self.config.stimuli.items():
            if name not in used and len(grid.array()) > 1:
                problem = "no phase uses this dimension, so all its values would look the same"
                raise ConfigError(("stimuli", name), problem)


def _coding_terms(trial: TrialConfig, scope: Scope) -> dict[str, Term]:
    """`response` and `correct`, in the order in which they can be worked out."""
    texts = {key: text for key in ("response", "correct") if (text := getattr(trial, key))}
    if trial.scale:
        texts.setdefault("response", MAIN_QUESTION)
    terms: dict[str, Term] = {}
    # One that uses the other comes last.
    for key in sorted(texts, key=lambda key: bool(texts.keys() & Formula(texts[key]).names)):
        known = Scope([*scope.names, *terms], scope.labels)
        terms[key] = Term.checked(("trial", key), texts[key], known)
    return terms


def _question(name: str, config: QuestionConfig) -> Question:
    entries = config.buttons_by_answer
    spacing_deg = max((entry.width_deg for entry in entries.values()), default=0) + _BUTTON_GAP_DEG
    buttons = []
    for place, (answer, entry) in enumerate(entries.items()):
        x = (place - (len(entries) - 1) / 2) * spacing_deg if entry.x_deg is None else entry.x_deg
        box = Box.around(x, entry.y_deg, entry.width_deg, entry.height_deg)
        buttons.append(Button(answer, str(answer) if entry.label is None else entry.label, box))
    scale = config.scale.build() if config.scale else None
    return Question(config.answers, tuple(buttons), config.prompt, name, config.no_answer, scale)
