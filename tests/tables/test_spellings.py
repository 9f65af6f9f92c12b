"""Numbers and dates, however a cell spells them."""

from datetime import datetime

import pytest
from tests.tables.reading import column, read

from unbraid.tables import describe

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.tables.ReadingNote")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["NA", "n/a", "-", ".", "NULL", "#N/A", "None", "1.5"], [None] * 7 + [1.5]),
        (["−1.5", "(2.5)", "3.5-", "+4", "1E+3"], [-1.5, -2.5, -3.5, 4, 1000]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["1.200,50 €", "3 €"], [1200.5, 3]),
        (["15%", "2.5 %"], [15, 2.5]),
        (["12 kg", "3.5 kg"], [12, 3.5]),
        (["1'200.5", "12,34,567.5"], [1200.5, 1234567.5]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["007", "7", "NA"], ["007", "7", None]),
        (["9007199254740993", ""], ["9007199254740993", None]),
        (["1.1", "1.10"] * 2, ["1.1", "1.10"] * 2),
        (["1.1", "1.10", "2.5"], [1.1, 1.1, 2.5]),
        (["DE", "NA", "US"], ["DE", "NA", "US"]),
        (["1.1999", "1.2001", "1.2010"], [1.1999, 1.2001, 1.201]),
        (["20230001", "20230101", "20230199"], [20230001, 20230101, 20230199]),
        (["TRUE", "false", ""], [True, False, None]),
        (["None", "low", "NA", "-"], ["None", "low", None, "-"]),
    ],
)
def test_spellings_of_values(cells, values):
    assert column(*cells)[0] == values


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        *[
            (cell, datetime(2024, 1, 31))
            for cell in (
                *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "1/31/24", "31.01.2024"),
                *(
                    "31 Jan 2024",
                    "31-Jan-24",
                    "January 31st, 2024",
                    "Wed, 31 Jan 2024",
                    "31JAN2024",
                ),
            )
        ],
        ("20240131", datetime(2024, 1, 31)),
        *[
            (cell, datetime(2024, 1, 31, 6, 30))
            for cell in ("31012024 06:30", "20240131063000", "20240131T0630")
        ],
        *[
            (cell, datetime(2024, 4, 1))
            for cell in ("2024-04", "04.2024", "4/2024", "2024M04", "Apr-24", "2024-Q2", "Q2 2024")
        ],
        ("Sept 2024", datetime(2024, 9, 1)),
        ("1/31/2024 6:30 PM", datetime(2024, 1, 31, 18, 30)),
        ("1/31/2024 12:05 AM", datetime(2024, 1, 31, 0, 5)),
        ("31.01.2024 06:30:15,5", datetime(2024, 1, 31, 6, 30, 15, 500_000)),
        ("2024-01-31T06:30:00+05:30", datetime(2024, 1, 31, 1)),
        ("2024-01-31 06:30:00.123456789 UTC", datetime(2024, 1, 31, 6, 30, 0, 123_456)),
        ("6:30", datetime(1970, 1, 1, 6, 30)),
    ],
)
def test_spellings_of_dates(cell, moment):
    assert column(cell, "NA")[0] == [moment, None]


@pytest.mark.parametrize(
    ("cell", "option", "readings"),
    [
        ("1,234", "decimal", {".": 1234, ",": 1.234}),
        ("01/02/2024", "date_order", {"dmy": datetime(2024, 2, 1), "mdy": datetime(2024, 1, 2)}),
        ("24/01/15", "date_order", {"dmy": datetime(2015, 1, 24), "ymd": datetime(2024, 1, 15)}),
    ],
)
def test_an_ambiguous_column_names_the_option_that_settles_it(cell, option, readings):
    cells, summary = column(cell)
    assert cells == [cell]
    assert "ambiguous" in summary.problem and option in summary.problem
    for value, reading in readings.items():
        assert column(cell, **{option: value})[0] == [reading]


def test_the_rest_of_the_file_settles_a_decimal_mark():
    assert read('x,y\n0.5,"1,234"\n')["y"].to_pylist() == [1234]
    assert read("x;y\n0,5;1,234\n")["y"].to_pylist() == [1.234]
    thousands = read("x;y\n0,5;1.234\n0,5;950\n")
    assert thousands["y"].to_pylist() == [1234, 950]
    assert "read as 1234" in describe(thousands).notes[0]
    assert read("x;y\n0.5;1.234\n")["y"].to_pylist() == [1.234]
    for unsettled in ("x;y\n1;1.234\n", "x\ty\n0,5\t1.234\n", "x;y\n" + "1;2\n" * 300 + "1;1.234"):
        assert "ambiguous" in describe(read(unsettled)).columns[1].problem


@pytest.mark.parametrize(
    ("lat", "other", "mark"), [("50.120", "8,14", "."), ("50,120", "8.14", ",")]
)
def test_three_decimals_beside_the_other_mark_are_not_taken_for_thousands(lat, other, mark):
    text = f"lat;v\n{lat};{other}\n"
    assert "ambiguous: " in describe(read(text)).columns[0].problem
    assert read(text, decimal=mark).to_pydict() == {"lat": [50.12], "v": [8.14]}


@pytest.mark.parametrize("form", ["%m.%Y", "%-m.%Y", "%Y.%m", "%Y%m", "%Y%m%d", "%b-%y", "%B %y"])
def test_months_that_could_pass_for_numbers_or_text_are_read_and_noted(form):
    months = [datetime(1995 + n // 12, 1 + n % 12, 1) for n in range(360)]
    table = read("month;v\n" + "".join(f"{month:{form}};0,5\n" for month in months))
    assert table["month"].to_pylist() == months
    assert "'month'" in describe(table).notes[0]


@pytest.mark.parametrize("years", [(1950, 1988), (1925, 1999), (1985, 2024), (2019, 2030)])
def test_two_digit_years_stay_in_one_run(years):
    days = [datetime(year, 1, 25) for year in range(years[0], years[1] + 1)]
    text = "born,v\n" + "".join(f"{day:%m/%d/%y},1\n" for day in days)
    assert read(text)["born"].to_pylist() == days
    assert "read as {} to {}".format(*years) in describe(read(text)).notes[0]
    assert read(text, first_year=years[0] - 100)["born"][0].as_py().year == years[0] - 100


def test_days_of_a_month_are_not_taken_for_years():
    assert "no year" in column(*(f"Jan-{day:02}" for day in range(1, 20)))[1].problem


@pytest.mark.parametrize(("name", "step"), [("Visit date", 37), ("t", 7)])
def test_dates_saved_as_serial_numbers_are_noted(name, step):
    text = f"{name},pay\n" + "".join(f"{45000 + step * n},{45000 + n * n}\n" for n in range(40))
    (note,) = describe(read(text)).notes
    assert note.startswith(f"Column {name!r} was read as numbers")


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "about 3", "2"],
        ["1.5", "2,5", "2.5"],
        ["$1", "€2", "$3"],
        ["5 kg", "3 g", "2 kg"],
        ["2024-01-31", "2024-02-30", "2024-03-01"],
        ["13/01/2024", "01/14/2024", "15/01/2024"],
    ],
)
def test_a_cell_unlike_the_others_is_named(cells):
    kept, summary = column(*cells)
    assert kept == cells
    assert f"Column 'v' holds {cells[1]!r} in row 2" in summary.problem
