"""Columns of real numbers: settings, response times and ratings."""

import numpy as np
import pytest

from experiments.errors import UserError
from experiments.tables.trials import TableOptions, read_trials
from tests.support.tables import used


def read(tmp_path, text, **options):
    path = tmp_path / "table.csv"
    path.write_text(text, encoding="utf-8")
    return read_trials([path], TableOptions({"x": []}, **options))


def test_a_setting_is_read_with_either_decimal_mark_and_an_empty_one_is_no_response(tmp_path):
    text = "x;set\n1;-12,5\n2;\n;\n3;170\n4;timeout\n"
    options = {"outcomes": 1, "measured": ["response"], "columns": {"response": "set"}}
    reading = read(tmp_path, text, **options, labels={"timeout": None})
    assert used(reading).responses(["response"]).tolist() == [-12.5, 170]
    assert reading.trials.left_out.tolist() == ["", "no response", "", "no response"]
    with pytest.raises(UserError, match=r"row 6, column set: 'timeout' is not a number"):
        read(tmp_path, text, **options)


def test_a_choice_and_its_time_make_one_response(tmp_path):
    text = "x,response,rt\n1,left,0.5\n1,right,0.7\n2,left,\n2,right,-1\n2,,\n"
    options = {"measured": ["response_time"], "labels": {"left": 0, "right": 1}}
    reading = read(tmp_path, text, **options, columns={"response_time": "rt"})
    responses = used(reading).responses(["response", "response_time"])
    np.testing.assert_array_equal(responses, [[0, 0.5], [1, 0.7]])
    reasons = ["no response time", "response time not above 0", "no response"]
    assert reading.trials.left_out[2:].tolist() == reasons
    with pytest.raises(UserError, match="Give --column response_time=THEIRS"):
        read(tmp_path, text, **options)
