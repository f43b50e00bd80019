"""Which effects and pairs a design has, and their weights."""

import numpy as np
import pandas as pd
import pytest

from engine.group.contrasts import effects, holm, pairs


def effects_of(cells, places=None):
    levels = {name: list(dict.fromkeys(cell[name] for cell in cells)) for name in cells[0]}
    return {effect.name: effect for effect in effects(cells, levels, places or {})}


def test_a_full_design_has_main_effects_and_then_interactions():
    found = effects_of(
        [{"a": a, "b": b, "c": c, "one": "1"} for a in "xy" for b in "pqr" for c in "uv"]
    )
    freedom = {name: len(effect.contrasts) for name, effect in found.items()}
    wanted = {"a": 1, "b": 2, "c": 1, "a:b": 2, "a:c": 1, "b:c": 2, "a:b:c": 2}
    assert list(freedom.items()) == list(wanted.items())
    every = np.vstack([effect.contrasts for effect in found.values()])
    assert every.T @ every == pytest.approx(np.eye(12) - 1 / 12)
    assert found["a"].size == pytest.approx(np.repeat([-1, 1], 6) / 6)
    assert found["b"].size is None


def test_with_an_empty_cell_each_effect_is_what_it_adds_to_the_others():
    from statsmodels.formula.api import ols

    cells = [{"a": a, "b": b} for a in "xyz" for b in "pqr"][1:]
    table = pd.DataFrame(cells).assign(y=np.random.default_rng(0).normal(size=8))
    left = {terms: ols(f"y ~ {terms}", table).fit().ssr for terms in ("a", "b", "a + b")}
    wanted = {"a": left["b"] - left["a + b"], "b": left["a"] - left["a + b"], "a:b": left["a + b"]}
    found = effects_of(cells)
    assert {k: ((e.contrasts @ table.y) ** 2).sum() for k, e in found.items()} == pytest.approx(
        wanted
    )
    assert len(found["a:b"].contrasts) == 3


def test_three_cells_of_four_show_no_interaction():
    found = effects_of([{"a": "x", "b": "p"}, {"a": "x", "b": "q"}, {"a": "y", "b": "p"}])
    assert list(found) == ["a", "b"]
    assert found["a"].size == pytest.approx([-1, 0, 1])


def test_days_within_one_session_are_compared_with_each_other_only():
    sessions = ["pre", "train", "train", "train", "post"]
    cells = [
        {"session": s, "day": d} for s, d in zip(sessions, ["", "1", "2", "4", ""], strict=True)
    ]
    found = effects_of(cells, {"day": np.array([0.0, 1, 2, 4, 0])})
    assert list(found) == ["session", "day", "day (trend)"]
    values = np.array([9, 5, 4.5, 1, 2])
    assert found["session"].between == {"session": ("pre", "post")}
    assert found["session"].size @ values == pytest.approx(2 - 9)
    assert not found["day"].contrasts[:, [0, -1]].any()
    assert found["day (trend)"].size @ values == pytest.approx(
        np.polyfit([1, 2, 4], values[1:4], 1)[0]
    )


def test_a_trend_that_differs_between_groups_is_a_difference_of_slopes():
    cells = [{"group": group, "day": day} for group in "xy" for day in "125"]
    found = effects_of(cells, {"day": np.array([1.0, 2, 5] * 2)})
    values = np.random.default_rng(0).normal(size=6)
    slopes = np.polyfit([1, 2, 5], values.reshape(2, 3).T, 1)[0]
    assert found["day (trend)"].size @ values == pytest.approx(slopes.mean())
    assert found["group:day (trend)"].size @ values == pytest.approx(slopes[1] - slopes[0])


def test_pairs_differ_in_one_factor():
    cells = [{"a": a, "b": b} for a in "xy" for b in "pqr"][:-1]
    assert [(pair.first, pair.second) for pair in pairs(cells, "a")] == [(0, 3), (1, 4)]


def test_many_levels_are_compared_with_the_first_and_their_neighbours():
    assert len(pairs([{"day": str(day)} for day in range(30)], "day")) == 29 + 28


def test_holms_adjustment():
    found = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    assert found == pytest.approx([0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True)
