"""Cells typed as <0.5 or >100, from every source."""

import numpy as np
import pytest

import unbraid
from unbraid import InputError, requests
from unbraid.client.packing import pack_roles
from unbraid.requests import MixtureRequest, training_rows
from unbraid.tables import read_cells

VALUES = np.random.default_rng(0).normal(10, 2, 300).round(3)
CELLS = ["<8" if y < 8 else ">= 13.5" if y > 13.5 else str(y) for y in VALUES]
REQUEST = MixtureRequest(model="mixture", dataset="d", y="y", n_components=1)


def file(cells):
    return "n;y\n{}".format("".join(f"{n};{cell}\n" for n, cell in enumerate(cells))).encode()


@pytest.fixture(scope="module")
def expected():
    return unbraid.fit_mixture(VALUES.clip(8, 13.5), 1, limits=(8, 13.5))


def test_python_reads_the_signs_as_limits(expected):
    assert unbraid.fit_mixture(CELLS, 1) == expected
    assert expected.components[0].sd == pytest.approx(2, abs=0.2)
    with pytest.warns(unbraid.tables.ReadingNote, match="censored"):
        column = unbraid.read_table(file(CELLS))["y"]
    assert unbraid.fit_mixture(column, 1) == expected


@pytest.mark.parametrize(
    "table",
    [
        lambda: read_cells(file(cell.replace(".", ",") + " mg" for cell in CELLS)),
        lambda: MixtureRequest(model="mixture", y=CELLS).inline_table(),
        lambda: read_cells(pack_roles({"y": CELLS}, None)[0]),
    ],
    ids=["file", "inline", "client"],
)
def test_a_table_gives_the_same_fit_with_a_note(table, expected):
    fit = requests.run(REQUEST, cells := table())
    assert fit.parameters.family == expected.parameters.family
    assert fit.means == pytest.approx(expected.means)
    assert "read as censored" in fit.warnings[-1].message
    rows = requests.predict(fit, training_rows(REQUEST), cells).read_all()
    assert rows["y"] == cells["y"]
    assert rows["log_density"].to_numpy() == pytest.approx(expected.score_samples(CELLS))


def test_several_limits_on_a_side_are_refused_until_one_covers_them():
    table = read_cells(file([*CELLS, "<7"]))
    for limits in (None, (7, None)):
        with pytest.raises(InputError, match=r"'<8' and '<7'.*Set the lower of limits to 8"):
            requests.check(REQUEST.model_copy(update={"limits": limits}), table)
    covered = REQUEST.model_copy(update={"limits": (8, None)})
    assert requests.run(covered, table).settings.limits == (8, 13.5)


def test_only_y_may_be_censored():
    request = requests.RegressionRequest(model="regression", dataset="d", x="y", y="n")
    with pytest.raises(InputError, match="Column 'y' holds '<8'"):
        requests.check(request, read_cells(file(CELLS)))


def test_censored_cells_among_several_columns_are_refused_as_such():
    columns = {"mass": ["<0.5", "2", "3"], "age": [1, 2, 3]}
    request = requests.MixtureRequest(model="mixture", y=columns)
    with pytest.raises(unbraid.InputError, match="only a single y can be censored") as refusal:
        requests.check(request, request.inline_table())
    assert (refusal.value.field, refusal.value.column) == ("y", "mass")
