import subprocess
import sys

import pytest

from unbraid.display.summary import summarize
from unbraid.display.wording import number


@pytest.mark.parametrize(
    ("value", "scale", "text"),
    [
        (0.0, 0, "0"),
        (80.094, 5.9, "80.09"),
        (-0.0001, 1, "0.00"),
        (1978.26, 40, "1978.3"),
        (21_873.0, 3000, "21,870"),
        (1e9 + 0.25, 1, "1,000,000,000.25"),
        (3.14159e-12, 0, "3.14e-12"),
        (2.71828e30, 0, "2.72e+30"),
    ],
)
def test_a_number_is_as_exact_as_its_scale(value, scale, text):
    assert number(value, scale) == text


def test_curves_are_described_where_they_have_data(curves):
    summary = summarize(curves(x_name="age", y_name="height", support=[(0, 10), (6, 10)]))
    assert summary.headline == "2 curves of height against age, from 200 rows"
    assert summary.rows[1] == ("1", "40.0%", "6.0 to 10.0", "0.00 to 4.00", "0.200")


def test_groups_come_with_their_cut_points(groups):
    summary = summarize(groups)
    assert summary.rows[0] == ("0", "75.0%", "10.00", "1.00", "8.36 to 11.64")
    assert "At 13.7, group 1 takes over from group 0." in summary.findings


def test_an_unsure_meeting_is_listed_before_any_number_of_sure_ones(curves, meeting):
    findings = summarize(curves(meetings=[meeting(1.0)] * 9 + [meeting(0.6)])).findings
    assert findings[0] == "Curves 0 and 1 may cross near x = 5.0 (60% sure)."
    assert "The result lists 4 more meetings." in findings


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
