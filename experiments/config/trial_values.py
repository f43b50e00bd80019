"""Checks of the values that a trial takes from a list of trials, or from the trial before it."""

import re
from collections.abc import Iterable

from engine.models.formulas import PREVIOUS, Formula, needed_for
from experiments.config.schema.fields import ConfigError, require_known, require_names
from experiments.config.schema.lists import LIST_INDEX, TrialList
from experiments.config.schema.study import CONTEXT, StudyConfig

# The columns that say how a trial went. The next trial knows them, as it does the trial's values.
OUTCOME_COLUMNS = ("answer", "key", "response", "correct", "response_time", "valid", "trial")


def with_sources(names: Iterable[str], config: StudyConfig) -> set[str]:
    """Give these names, and all those from which any of them is derived."""
    found = set(names)
    for formula in needed_for(found, config.formulas).values():
        found.update(formula.names)
    return found


def resting_on_previous(names: Iterable[str], config: StudyConfig) -> list[str]:
    """Pick the names that rest on the trial before, and so may have no value on some trials."""
    return [k for k in names if with_sources([k], config).intersection(config.previous_names)]


def columns_needing_previous(apart: Iterable[str], config: StudyConfig) -> list[str]:
    """List the columns without which a trial cannot be analysed, and which a first trial may lack.

    Args:
        apart: The columns whose levels the analysis treats apart.
        config: The study's.
    """
    return resting_on_previous(dict.fromkeys([*apart, *config.observed_dimensions]), config)


def check_list(config: StudyConfig, trial_list: TrialList) -> None:
    """Refuse a list whose columns do not go with the rest of the config.

    Raises:
        ConfigError: With the key at fault, and any row and column.
    """
    _require_free_names(config, trial_list)
    expressions = config.trial_names().expressions
    for name in trial_list.columns:
        if name in config.stimuli:
            trial_list.require_levels(name, config.stimuli[name])
        # In PsychoPy's Builder, a column is written as $name.
        bare = re.search(rf'"(text|file)":"\$?{name}"', expressions)
        if bare and f"{{{name}}}" not in expressions:
            raise ConfigError(
                ("trial", "phases"),
                f"a stimulus would use the literal word {name} as its {bare[1]}; write "
                f'"{{{name}}}" for the value in that column of the list',
            )
    for name, model in config.models.items():
        inputs = [*model.inputs.values(), *(k for formula in model.formulas for k in formula.names)]
        used = with_sources(inputs, config)
        if missing := [k for k in trial_list.columns if k in used and k not in config.stimuli]:
            raise ConfigError(
                ("models", name),
                "a model can use only stimulus dimensions; list the values of the column "
                f"{missing[0]} under `stimuli` too",
            )
    if trial_list.where:
        known = [*trial_list.columns, LIST_INDEX, *config.value_names]
        known += [name for name in config.given_names() if name in CONTEXT]
        labels = config.context_labels | config.labels
        require_names(("trial", "list", "where"), Formula(trial_list.where), known, labels)


def check_previous(config: StudyConfig) -> None:
    """Refuse a `previous.NAME` that names no column, or that a first trial could not do without.

    Raises:
        ConfigError: With the key at fault.
    """
    trial = config.trial_names()
    columns = [name for name in config.given_names() if name not in config.previous_names]
    columns += [*config.derived, *trial.drawn, *trial.answers, *OUTCOME_COLUMNS]
    for name in config.no_previous:
        require_known(("no_previous", name), name, columns, "column")
    in_trial = with_sources(re.findall(r"[\w.]+", trial.expressions), config)
    for name in config.previous_names:
        users = [("derived", k) for k, formula in config.formulas.items() if name in formula.names]
        keys = users[0] if users else ("trial",)
        require_known(keys, name, [PREVIOUS + column for column in columns], "value")
        column = name.removeprefix(PREVIOUS)
        if name in in_trial and column not in config.no_previous:
            raise ConfigError(
                keys,
                f"the trial needs {name}, which has no value on the first trial; say what it is "
                f"then, with `no_previous: {{{column}: VALUE}}` at the top level",
            )


def _require_free_names(config: StudyConfig, trial_list: TrialList) -> None:
    trial = config.trial_names()
    taken = {*config.derived, *config.parameters, *config.values, *config.varying_values}
    taken |= {*trial.varied, *trial.drawn, *trial.answers, *trial.adjusted}
    for name in trial_list.columns:
        if name in taken:
            raise ConfigError(
                ("trial", "list"),
                f"{trial_list.file} has a column {name}, and the config has that name too; change "
                f"one of them, as in `list: {{file: …, rename: {{{name}: listed_{name}}}}}`",
            )
