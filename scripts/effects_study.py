"""How often null effects are called real, on simulated subjects. See docs/reference/validation.md.

python scripts/effects_study.py nulls|ratios|whole|patients|mixed-model [REPEATS]

`nulls`, `ratios` and `mixed-model` draw each subject's threshold estimates directly, and give them
to the code that a report's tests come from. `mixed-model` needs statsmodels.
"""

import sys
import warnings
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from observers import counts, fit_with_config
from scipy import stats

from experiments.analysis.group import GroupEstimates
from experiments.analysis.layout import Layout
from experiments.analysis.rows import Quantity, SubjectEstimate

THRESHOLD = Quantity("threshold", "threshold", log=True)
LEVELS = {"kind": ["a", "b"], "size": ["1", "2", "4"]}
CELLS = [dict(zip(LEVELS, cell, strict=True)) for cell in product(*LEVELS.values())]
BETWEEN = {"within": [], "mixed": ["kind"], "between": ["kind", "size"]}


class Setting(NamedTuple):
    """A 2 × 3 design, and what makes it hard.

    Attributes:
        design: A key of `BETWEEN`.
        unequal: Whether the errors are far from spherical, and the groups of the second kind are
            twice as large and a third as variable.
        missing: The chance that a subject lacks a cell.
        floor: The chance that an estimate is at floor.
    """

    design: str
    unequal: bool = False
    missing: float = 0
    floor: float = 0


SETTINGS = [
    *(Setting(design) for design in BETWEEN),
    *(Setting(design, unequal=True) for design in BETWEEN),
    *(Setting(design, True, share) for design in ("within", "mixed") for share in (0.1, 0.25)),
    *(Setting(design, floor=0.2) for design in BETWEEN),
]


def drawn_study(rng, setting, subjects, ratio=1):
    """Draw a study with `subjects` in its smallest group, and `ratio` between its two kinds."""
    between = BETWEEN[setting.design]
    # A log threshold has a part for the subject (SD 0.4) and a part for the cell (SD 0.3).
    limit = stats.norm.isf(setting.floor, scale=0.5)
    rows = []
    for group in product(*(LEVELS[name] for name in between)):
        cells = [cell for cell in CELLS if tuple(cell[name] for name in between) == group]
        is_large = setting.unequal and group[:1] == ("b",)
        count = 2 * subjects if is_large else subjects
        errors = rng.normal(0, 0.3, (count, len(cells)))
        if setting.unequal:  # neighbouring cells are alike, and the later ones vary more
            errors = errors.cumsum(axis=1) * np.linspace(0.5, 1, len(cells))
        logs = (rng.normal(0, 0.4, (count, 1)) + errors) / (3 if is_large else 1)
        for subject, column in np.argwhere(rng.random(logs.shape) >= setting.missing):
            cell = cells[column]
            value = logs[subject, column] + (np.log(ratio) if cell["kind"] == "b" else 0)
            ends, side = value + np.array([0, -0.2, 0.2]), ""
            if value > limit:  # its posterior spreads from the limit to the end of the range
                ends, side = limit + np.array([1, 0, 2]) + rng.normal(0, 0.1), "above"
            numbers = (*np.exp(ends), np.nan)
            rows.append(SubjectEstimate(str(subject), cell, "", "", *numbers, side, 100, True))
    return GroupEstimates(THRESHOLD, rows, Layout("subject", (), list(LEVELS), between, LEVELS))


def called_real(effects, differences):
    """Say whether each effect is called real, and any of each factor's pairs once adjusted."""
    called = {row.effect: row.p < 0.05 for row in effects}
    for factor in dict.fromkeys(row.factor for row in differences):
        own = [row for row in differences if row.factor == factor]
        called[f"any pair of {factor}"] = any(row.adjusted_p < 0.05 for row in own)
    return called | {"one pair": np.mean([row.p < 0.05 for row in differences])}


def shares(rows):
    """Average each column over the studies that have it."""
    return pd.DataFrame(rows).astype(float).mean().round(3).to_dict()


def nulls(repeats=1500):
    for number, (setting, subjects) in enumerate(product(SETTINGS, (4, 20))):
        rng = np.random.default_rng(number)
        studies = (drawn_study(rng, setting, subjects) for _ in range(repeats))
        rows = [called_real([row for _, row in s.effects], s.differences) for s in studies]
        print(*setting, subjects, shares(rows), flush=True)


def ratios(repeats=1000):
    """Kind b's thresholds are twice kind a's."""
    settings = [Setting("within", True, 0.25), Setting("mixed", True, 0.25), SETTINGS[5]]
    for number, (setting, subjects) in enumerate(product(settings, (4, 20))):
        rng = np.random.default_rng(100 + number)
        studies = (drawn_study(rng, setting, subjects, ratio=2) for _ in range(repeats))
        found = pd.DataFrame([row for s in studies for _, row in s.effects if row.effect == "kind"])
        print(*setting, subjects, _ratio_summary(found, 2), flush=True)


def _ratio_summary(found, truth):
    return (
        f"ratio {stats.gmean(found.estimate):.2f}; "
        f"coverage {np.mean((found.low <= truth) & (truth <= found.high)):.3f}; "
        f"power {np.mean(found.p < 0.05):.3f}; "
        f"at the limits too {np.mean((found.p < 0.05) & (found.p_at_limits < 0.05)):.3f}"
    )


def _curve(rng, threshold, **labels):
    observer = {"threshold": threshold, "slope": 3, "lapse": 0.02, "guess": 0.5}
    return counts(rng, observer, 20).assign(**labels)


def whole(repeats=200):
    """Four subjects' trials in a 2 × 2 design with no effect. A tenth of the cells are missing."""
    rows = []
    for rng in np.random.default_rng(200).spawn(repeats):
        curves = [
            _curve(rng, own * rng.lognormal(0, 0.2), who=f"s{subject}", place=place, mask=mask)
            for subject, own in enumerate(rng.lognormal(np.log(0.07), 0.7, 4))
            for place, mask in product(("near", "far"), ("off", "on"))
            if rng.random() > 0.1
        ]
        results = fit_with_config(pd.concat(curves), subject="who", condition=["place", "mask"])
        estimates, effects, differences = (
            table.query("name == 'threshold'")
            for table in (results.estimates, results.effects, results.differences)
        )
        called = called_real(effects.itertuples(), list(differences.itertuples()))
        rows.append(called | {"censored": np.mean(estimates.censored != "")})
    print(shares(rows))


def patients(pool=400):
    """Ten controls, and ten patients whose thresholds are three times as high."""
    rng = np.random.default_rng(300)
    spread = np.exp(0.7 * stats.norm.ppf((np.arange(pool) + 0.5) / pool))
    medians = {"control": 0.04, "patient": 0.12}
    curves = [
        _curve(rng, median * factor, who=f"{group}{number}", group=group)
        for group, median in medians.items()
        for number, factor in enumerate(spread)
    ]
    table = fit_with_config(pd.concat(curves), subject="who", group="group").estimates
    table = table.query("name == 'threshold'")
    print(pd.crosstab(table.group, [table.counted, table.censored], normalize="index"))
    pools = [
        [SubjectEstimate(cell={"group": row.pop("group")}, **row) for row in own.to_dict("records")]
        for _, own in table.groupby("group")
    ]
    layout = Layout("who", (), ["group"], ["group"], {"group": list(medians)})
    found = []
    for _ in range(2000):
        rows = [own[row] for own in pools for row in rng.choice(pool, 10, replace=False)]
        used = [row for row in rows if row.counted and row.censored != "both"]
        found += GroupEstimates(THRESHOLD, used, layout).differences
    print(_ratio_summary(pd.DataFrame(found), 3))


def mixed_model(repeats=300):
    """Wald tests of a model with an intercept for each of four subjects, beside psilab's tests."""
    from statsmodels.formula.api import mixedlm

    warnings.simplefilter("ignore")
    terms = {"C(kind, Sum)": "kind", "C(size, Sum)": "size"}
    terms[":".join(terms)] = "kind:size"
    for number, setting in enumerate([Setting("within", False, 0.25), SETTINGS[7]]):
        rng = np.random.default_rng(400 + number)
        ours, theirs = [], []
        while len(ours) < repeats:
            study = drawn_study(rng, setting, 4)
            if len(study.cells) < len(CELLS):
                continue  # the mixed model would be singular
            table = study.layout.frame(study.estimates, SubjectEstimate)
            formula = "np.log(estimate) ~ C(kind, Sum) * C(size, Sum)"
            fitted = mixedlm(formula, table, groups="subject").fit(method="powell")
            p = fitted.wald_test_terms(scalar=True).table.pvalue
            theirs.append({name: p[term] < 0.05 for term, name in terms.items()})
            ours.append({row.effect: row.p < 0.05 for e, row in study.effects if not e.trend})
        print(*setting, "MixedLM", shares(theirs), "psilab", shares(ours), flush=True)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (nulls, ratios, whole, patients, mixed_model)}
    studies[sys.argv[1].replace("-", "_")](*map(int, sys.argv[2:]))
