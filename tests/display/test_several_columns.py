"""The summary and the picture of groups in several columns."""

import numpy as np
import pytest

import unbraid
from unbraid.display import figures
from unbraid.display.style import WIDE


def table(width, rows=400):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(rows, width)) + rng.normal(size=(rows, 1))
    y[: rows // 3, 1] += 10
    y[3, 0], y[4, 1] = np.nan, -999
    return dict(zip(["<b>$a$", "tall", *"cdefg"], y.T, strict=False))


def test_the_summary_says_what_tells_the_groups_apart():
    text = " ".join(str(unbraid.fit_mixture(table(3) | {"flag": np.ones(400)})).split())
    assert text.startswith("2 groups in 4 columns, from 400 rows")
    assert "tells the groups apart: tall (100%)" in text
    assert "Group 1 is high in tall." in text
    assert "Left out as constant: flag." in text


@pytest.mark.parametrize(("width", "panels"), [(2, 1), (3, 3), (4, 6), (7, 2)])
def test_the_picture_has_the_pairs_or_a_projection_and_a_profile(width, panels):
    fit, figure = unbraid.fit_mixture(table(width)), figures.Figure()
    figures._draw(figure, fit, None, WIDE)
    assert len(figure.axes) == panels
    dots = [len(dots.get_offsets()) for dots in figure.axes[0].collections]
    np.testing.assert_allclose(dots, 400 * fit.weights, atol=3)


def test_the_report_counts_the_rows_and_escapes_names():
    page = unbraid.fit_mixture(table(5)).report(table(5), sample_weight=np.full(400, 2))
    assert "<b>$a$" not in page
    assert ">534<" in page
