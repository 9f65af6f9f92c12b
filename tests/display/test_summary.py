import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from unbraid.display import membership
from unbraid.display.rows import read
from unbraid.display.summary import summarize
from unbraid.display.wording import number


@pytest.mark.parametrize(
    ("value", "scale", "text"),
    [
        (0.0, 0, "0"),
        (80.094, 5.9, "80.09"),
        (-0.0001, 1, "0"),
        (1978.26, 40, "1,978.3"),
        (21_873.0, 3000, "21,870"),
        (1e9 + 0.25, 1, "1,000,000,000.25"),
        (3.14159e-12, 0, "3.14e-12"),
        (2.71828e30, 0, "2.72e+30"),
    ],
)
def test_a_number_is_as_exact_as_its_scale(value, scale, text):
    assert number(value, scale=scale) == text


def test_curves_are_described_where_they_have_data(curves):
    summary = summarize(curves(x_name="age", y_name="height", support=[(0, 10), (6, 10)]))
    assert summary.headline == "2 curves of height against age, from 200 rows"
    assert summary.rows[1] == ("1", "40.0%", "6 to 10", "0 to 4", "0.200")


def test_groups_come_with_their_cut_points(groups):
    summary = summarize(groups)
    assert summary.rows[0] == ("0", "75.0%", "10", "1", "8.36 to 11.64")
    assert "At 13.7, group 1 takes over from group 0." in summary.findings


def test_an_unsure_meeting_is_listed_before_any_number_of_sure_ones(curves, meeting):
    findings = summarize(curves(meetings=[meeting(1.0)] * 9 + [meeting(0.6)])).findings
    assert findings[1] == "Curves 0 and 1 may cross near x = 5 (60% sure)."
    assert "The result lists 4 more meetings." in findings


def test_rows_are_counted_by_curve_with_the_share_that_is_sure(curves, monkeypatch):
    monkeypatch.setattr(membership, "BLOCK", 2)
    x, y = [1, 1, 5.01, 1, 1, 2], [1, 1, 5.01, 9, 500, np.nan]  # Doubtful at the crossing.
    fit = curves()
    summary = summarize(fit, read(fit, (x, y), sample_weight=[1000, 500, 500, 7, 9, 9]))
    assert summary.table["rows"] == ["2,000", "7"]
    assert summary.table["rows 95% sure"] == ["75.0%", "100.0%"]
    assert summary.findings[0] == (
        "75.1% of the rows are at least 95% sure of their curve, which leaves 500 rows in doubt."
    )


def test_rows_that_belong_together_make_each_other_sure(curves):
    fit = curves()
    summary = summarize(fit, read(fit, ([1, 5], [9, 5]), group=["a", "a"]))
    assert summary.table["rows"] == ["0", "2"]
    assert summary.findings[0] == "All of the rows are at least 95% sure of their curve."


def test_without_rows_the_sure_share_is_estimated(groups):
    model = groups.parameters
    near = groups.model_copy(update={"parameters": replace(model, noises=model.noises[:1] * 2)})
    assert "about 100% of the rows" in summarize(groups).findings[0]
    assert "about 0% of the rows" in summarize(near).findings[0]


def test_one_quantity_has_one_number_style_and_years_stay_years(curves):
    years, births = np.linspace(2007, 2009, 101), np.linspace(8910, 10_350, 101)
    fit = curves([births, births - 7000], grid=years, support=[(2007, 2009)] * 2)
    table = summarize(fit).table
    assert table["has data from"][0] == "2007 to 2009"
    assert table["height"] == ["8,910 to 10,350", "1,910 to 3,350"]


def test_times_of_day_have_no_date(timed, meeting):
    moment = dict.fromkeys(["x", "start", "end"], "1970-01-01T11:00")
    fit = timed(
        "1970-01-01T06:00",
        3600,
        meetings=[meeting(0.6) | moment],
        warnings=[{"code": "ambiguous_labels", "message": "They meet near 1970-01-01 11:00."}],
    )
    summary = summarize(fit)
    assert summary.table["has data from"][0] == "06:00 to 16:00"
    assert summary.warnings[0].startswith("Curves 0 and 1 meet near x = 11:00;")
    assert "1970" not in str(summary)


def test_repeated_warnings_merge_and_speak_of_curves_or_groups(curves, groups):
    warnings = [
        {"code": "not_separated", "message": f"Components {pair} may be one component."}
        for pair in ("0 and 1", "0 and 2", "0 and 2", "1 and 2")
    ]
    fit = curves(warnings=warnings)
    assert summarize(fit).warnings == [
        "Curves 0 and 1, curves 0 and 2, and curves 1 and 2 may be one curve."
    ]
    mixture = groups.model_copy(update={"warnings": fit.warnings[:1]})
    assert summarize(mixture).warnings == ["Groups 0 and 1 may be one group."]


def test_a_note_on_the_file_is_no_warning_and_keeps_its_words(curves):
    fit = curves(warnings=[{"code": "reading_note", "message": "'component' is empty."}])
    assert str(fit).endswith("\nNote: 'component' is empty.")
    assert "Note.</strong> &#39;component" in fit._repr_html_()
    assert b"Warning" not in fit.image("svg")


def test_dates_stay_dates(dated):
    assert "2024-01-01 00:00 to 2024-01-11 00:00" in dated.summary()


def test_printing_shows_the_summary_and_warnings(curves):
    fit = curves(warnings=[{"code": "any", "message": "Take care."}])
    assert str(fit) == repr(fit) == fit.summary()
    assert str(fit).endswith("\nWarning: Take care.")


def test_names_cannot_steer_a_terminal(curves):
    text = curves(y_name="a\x1b[2J\nb", names=["\x07one", None]).summary()
    assert text.startswith("2 curves of a [2J b against x")
    assert "0 (one)" in text


def test_a_summary_needs_no_plotting_library():
    code = "import sys, unbraid.display.html; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
