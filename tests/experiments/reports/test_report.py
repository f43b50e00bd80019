import io
import re
import subprocess
import sys
import zlib
from functools import partial

import matplotlib
import numpy as np
import pandas as pd
import pytest
from fontTools import subset
from fontTools.ttLib import TTFont
from support import ROOT

from experiments.errors import UserError
from experiments.reports.figures.estimates import plot_estimates
from experiments.reports.figures.saving import saved_style
from experiments.reports.report import Report

FRAME = pd.DataFrame({"x": ["fovea"], "estimate": [1.0], "low": [0.5], "high": [2.0]})
DRAW = partial(plot_estimates, FRAME, "x")


def cells(page):
    return re.findall(r"<td[^>]*>(.*?)</td>", page.read_text("utf-8"))


def test_a_figure_is_drawn_only_when_the_report_is_written(tmp_path):
    calls = []
    report = Report("title")
    report.figure("none", "", [])
    report.figure("one", "", [lambda ax: calls.append(DRAW(ax=ax))])
    assert not calls
    report.write(tmp_path)
    assert len(calls) == 1
    assert sorted(path.name for path in tmp_path.glob("figures/*")) == ["one.pdf", "one.svg"]
    svg = (tmp_path / "figures/one.svg").read_text("utf-8")
    assert "#0072b2" in svg and ">fovea</text>" in svg


def test_a_pdf_embeds_its_letters_and_not_the_tables_that_place_them(tmp_path):
    report = Report("title")
    report.figure("one", "", [DRAW], ["β"])
    usual = subset.Options
    report.write(tmp_path)
    assert subset.Options is usual
    pdf = (tmp_path / "figures/one.pdf").read_bytes()
    streams = re.findall(rb"/Length1 .*?stream\n(.*?)endstream", pdf, re.DOTALL)
    fonts = [TTFont(io.BytesIO(zlib.decompress(stream))) for stream in streams]
    assert {*"fovea", "beta"} <= {name for font in fonts for name in font.getGlyphOrder()}
    assert not any("GPOS" in font for font in fonts)


def test_the_users_settings_and_then_the_reports_style_reach_worker_processes(tmp_path):
    (tmp_path / "lab.mplstyle").write_text("axes.facecolor: 123456")
    report = Report("title", style=[tmp_path / "lab.mplstyle"])
    for number in range(5):
        report.figure(f"f{number}", "", [DRAW], pdf=False)
    with matplotlib.rc_context({"axes.facecolor": "#aaaaaa", "axes.edgecolor": "#654321"}):
        report.write(tmp_path, cores=2)
    svg = (tmp_path / "figures/f4.svg").read_text("utf-8")
    assert all(colour in svg for colour in ("#123456", "#654321", "#0072b2"))
    assert "#aaaaaa" not in svg


def test_a_matplotlibrc_counts_even_where_it_states_matplotlibs_default(tmp_path, monkeypatch):
    assert saved_style()["font.size"] == 7.5
    (tmp_path / "matplotlibrc").write_text("font.size: 10")
    monkeypatch.chdir(tmp_path)
    assert saved_style()["font.size"] == 10


def test_an_unknown_style_is_refused_before_anything_is_written(tmp_path):
    report = Report("title", style=["ggplot", "gplot"])
    report.figure("one", "", [DRAW])
    with pytest.raises(UserError, match=r"'gplot' is not .* ggplot"):
        report.write(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_frame_is_worded_on_the_page_and_exact_in_its_csv(tmp_path):
    columns = {"p": [3e-12, 0.0216], "high": [np.inf, np.nan], "kept": [True, False]}
    frame = pd.DataFrame(columns | {"n": pd.array([3, None]), "who": ["=1+1", "<b>"]})
    report = Report("title")
    report.table("empty", "", frame[:0])
    report.table("all", "", frame.set_index("who"))
    assert cells(report.write(tmp_path)) == [
        *("=1+1", "&lt; .001", "∞", "yes", "3"),
        *("&lt;b&gt;", ".022", "–", "no", "–"),
    ]
    (path,) = tmp_path.glob("tables/*")
    assert path.read_text("utf-8-sig").splitlines() == [
        "who,p,high,kept,n",
        "'=1+1,3e-12,inf,True,3",
        "<b>,0.0216,,False,",
    ]


def test_the_page_may_show_part_of_a_table_and_says_so(tmp_path):
    frame = pd.DataFrame({"a": range(2000), "b": 1})
    report = Report("title")
    report.table("long", "", frame, shown_rows=frame[["a"]][:2])
    page = report.write(tmp_path)
    assert cells(page) == ["0", "1"] and "all 2000 rows" in page.read_text("utf-8")
    assert pd.read_csv(tmp_path / "tables/long.csv").equals(frame)


def test_the_command_line_starts_without_matplotlib():
    code = "import sys, experiments.cli as c; c.command_line(); exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
