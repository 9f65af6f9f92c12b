import re
from base64 import b64decode
from html import unescape

import pytest

from unbraid import InputError

MARKUP = '"><script>é</script>'


def test_a_report_holds_its_picture_and_loads_nothing(curves, tmp_path):
    fit = curves(warnings=[{"code": "any", "message": "Take care."}], y_name="größe")
    page = fit.report(path=tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8") == page
    (source,) = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert "curve 1: 40.0%" in b64decode(source.removeprefix("data:image/svg+xml;base64,")).decode()
    assert page.index("2 curves of größe") < page.index("Take care.") < page.index("<img")


def test_a_report_counts_the_rows_and_marks_an_estimate(curves, rows):
    assert '"rows">120<' in curves().report(*rows)
    assert '"rows">≈3,000<' in curves(n_rows=5000).report()


@pytest.mark.parametrize("method", ["report", "_repr_html_"])
def test_names_stay_text(curves, method):
    warnings = [{"code": "any", "message": MARKUP}]
    fit = curves(x_name=MARKUP, y_name=MARKUP, names=[MARKUP, None], warnings=warnings)
    page = getattr(fit, method)()
    assert "<script" not in page
    assert f"0 ({MARKUP})" in unescape(page)


def test_a_path_in_place_of_a_column_is_explained(groups):
    with pytest.raises(InputError, match="path="):
        groups.report("report.html")
