import gzip
import io
import json
import subprocess
import sys
import zipfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from unbraid import InputError, LimitError, read_table
from unbraid.tables import Limits, ReadOptions, describe, read_cells

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.tables.ReadingNote")

SAVED = Path(__file__).parent / "saved"
COLUMNS = {
    "day": [datetime(2024, 1, 30), datetime(2024, 1, 31), datetime(2024, 2, 1, 6, 30)],
    "y": [1.234, None, 3.0],
    "name": ['a "b" },{', "ü", "[[["],
}
FRAME = pd.DataFrame(COLUMNS)
RECORDS = json.loads(FRAME.to_json(orient="records", date_format="iso"))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


ROWS = [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]
FORMS = {
    **{
        orient: FRAME.to_json(orient=orient, date_format="iso").encode()
        for orient in ("records", "columns", "split")
    },
    "indented": json.dumps(RECORDS, indent=2).encode(),
    "lines": "\n".join(map(json.dumps, RECORDS)).encode(),
    "lines without a key": "\n\n".join(
        json.dumps({k: v for k, v in record.items() if v}) for record in RECORDS
    ).encode(),
    "lists": json.dumps(COLUMNS, default=str).encode(),
    "rows": json.dumps(ROWS, default=str).encode(),
    "wrapped": json.dumps({"count": 3, "result": {"data": RECORDS}}).encode(),
    "utf-16": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "gzip": gzip.compress(json.dumps(RECORDS).encode()),
    "parquet": FRAME.to_parquet(),
    "xlsx": workbook(data=ROWS),
    "xlsx with notes and a title": workbook(
        notes=[["Read me"]], data=[["Title"], [], *([None, *row] for row in ROWS)]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_table(form):
    assert read_table(FORMS[form]).to_pydict() == COLUMNS


def test_the_description_shows_types_missing_counts_and_rows():
    found = describe(read_table(FORMS["parquet"]))
    assert found.rows == 3
    kinds = [(column.name, column.type, column.missing) for column in found.columns]
    assert kinds == [("day", "date", 0), ("y", "number", 1), ("name", "text", 0)]
    assert found.preview[1] == ["2024-01-31T00:00:00", None, "ü"]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("[1.5, null, NaN, 2]", {"column1": [1.5, None, None, 2]}),
        ('[{"y": 1}, {"y": 2.5}, {"y": "3"}, {"y": "n/a"}]', {"y": [1, 2.5, 3, None]}),
        ('[{"a": {"b": 1}}, {"a": {"b": 2}, "c": 3}]', {"a.b": [1, 2], "c": [None, 3]}),
        ('[{"a": {"b": 1}, "a.b": 2}]', {"a.b (nested)": [1], "a.b": [2]}),
        ('{"y": 1}', {"y": [1]}),
        ("[a],[b]\n1,2\n", {"[a]": [1], "[b]": [2]}),
    ],
)
def test_shapes_of_json(text, columns):
    assert read_table(text.encode()).to_pydict() == columns


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'[{"y": 1}, {"y": 2}', "not valid JSON"),
        (b'{"y": 1}\n{"y": }\n', "line 2"),
        (b'{"x": [1, 2], "y": [1]}', "different lengths"),
        (b'{"a": [{"y": 1}], "b": [{"y": 1}]}', "several tables"),
        (b"[]", "no rows"),
        (FORMS["parquet"][:-20], "damaged"),
        (FORMS["xlsx"][:-200], "workbook"),
    ],
    ids=range(7),
)
def test_broken_files_are_refused_with_the_cause(content, words):
    with pytest.raises(InputError, match=words):
        read_table(content)


def test_a_sheet_can_be_chosen():
    content = workbook(first=[["a"], [1]], second=[[], ["b"], ["c"], [2]])
    options = ReadOptions(sheet="Second", header_row=3)
    assert read_table(content, options).to_pydict() == {"c": [2]}
    with pytest.raises(InputError, match="'first', 'second'"):
        read_table(content, ReadOptions(sheet="third"))


def test_number_cells_never_settle_or_follow_the_marks_in_text_cells():
    content = workbook(data=[["x", "y"], [0.5, "1,234"], [1.234, "2,345"]])
    assert "ambiguous" in describe(read_table(content)).columns[1].problem
    table = read_table(content, ReadOptions(decimal=","))
    assert table.to_pydict() == {"x": [0.5, 1.234], "y": [1.234, 2.345]}


def test_a_workbook_saved_by_libreoffice_reads_as_its_csv_does():
    book, text = (
        read_table(SAVED / "libreoffice.xlsx"),
        read_table(SAVED / "libreoffice-Readings.csv"),
    )
    assert book.drop_columns("site").to_pydict() == text.drop_columns("site").to_pydict()
    assert book["site"].to_pylist() == ["Zürich"] * 60 + ["Genève"] * 60
    assert (book["id"][7].as_py(), book["share"][30].as_py()) == ("00007", 15)
    assert read_cells(SAVED / "libreoffice.xlsx")["share"][30].as_py() == "15%"
    found = describe(book)
    assert (found.sheet, found.sheets) == ("Readings", ["About", "Readings"])
    assert [note.partition(": ")[2] for note in found.notes[2:]] == [
        "'mg', 'mmHg'.",
        "'Total', 'Source: made up'.",
    ]


def test_a_percent_sign_that_is_only_a_label_does_not_scale():
    book = openpyxl.Workbook()
    book.active.append(["a", "b", "c"]), book.active.append([0.15, 15, 15])
    for cell, form in zip(book.active[2], ("0%", '0"%"', r"0\%"), strict=True):
        cell.number_format = form
    book.save(file := io.BytesIO())
    assert read_table(file.getvalue()).to_pylist() == [{"a": 15, "b": 15, "c": 15}]


@pytest.mark.parametrize("stored", [b"<v />", b"<v>0</v>"])
def test_formulas_without_stored_values_are_named(stored):
    rows = [["x", "twice"], *([n / 2, f"=2*A{n}"] for n in range(2, 9)), ["Total", "=SUM(B2:B8)"]]
    source, file = zipfile.ZipFile(io.BytesIO(workbook(data=rows))), io.BytesIO()
    with zipfile.ZipFile(file, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b"<v />", stored))
    x, twice = describe(read_table(file.getvalue())).columns
    assert x.problem is None
    assert "'=2*A2' in row 1: its formulas have no stored values" in twice.problem


def test_rows_of_nothing_but_formulas_are_not_lost():
    found = describe(read_table(workbook(data=[["y"], [1], ["=A2+1"], ["=A3+1"]])))
    assert (found.rows, "no stored values" in found.columns[0].problem) == (3, True)


def test_a_sheet_without_numbers_is_refused_with_the_others_names():
    with pytest.raises(InputError, match=r"'about' holds no numbers.*'data'"):
        read_table(workbook(about=[["a"], ["b"]], data=ROWS), ReadOptions(sheet="about"))


@pytest.mark.parametrize("form", ["parquet", "columns", "split", "index"])
def test_the_index_of_a_data_frame_is_a_column(form):
    frame = FRAME.set_index("day").rename_axis(None)
    content = (
        frame.to_parquet()
        if form == "parquet"
        else frame.to_json(orient=form, date_format="iso").encode()
    )
    assert read_table(content)["index"].to_pylist() == COLUMNS["day"]


def test_what_surrounds_a_table_in_json_is_noted():
    assert describe(read_table(FORMS["wrapped"])).notes[0].endswith("'count'.")


def test_long_ids_in_json_keep_their_digits():
    ids = [None, 10**19 + 1, 10**19 + 2]
    content = json.dumps([{"id": each, "y": 0.5} for each in ids]).encode()
    assert read_table(content)["id"].to_pylist() == [None, *map(str, ids[1:])]


def test_periods_are_their_first_moments_with_or_without_pandas(tmp_path):
    units = ("D", "M", "2M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-THU", "W-SAT", "h", "min", "s")
    frame = pd.DataFrame({unit: pd.PeriodIndex(["2024-02-07", None], freq=unit) for unit in units})
    frame.to_parquet(path := tmp_path / "periods")
    expected = {unit: [frame[unit][0].start_time.to_pydatetime(), None] for unit in units}
    assert read_table(path).to_pydict() == expected
    code = f"import unbraid; print(unbraid.read_table({str(path)!r}).to_pydict())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == str(expected)


def test_parquet_keeps_its_text_ids_and_far_dates():
    columns = {
        "version": ["1.10", "2.50"],
        "country": ["NA", "Peru"],
        "long": [Decimal(10**19 + 1), None],
        "empty": [None, None],
        "uuid": [UUID(int=1), None],
        "until": [datetime(9999, 12, 31), datetime(1, 1, 1)],
    }
    table = read_table(parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False))
    as_text = {name: [str(columns[name][0]), None] for name in ("long", "uuid")}
    assert table.to_pydict() == columns | as_text


def test_what_parquet_cannot_give_as_a_column_is_noted():
    table = read_table(
        parquet({"a": [{"b": 1, "c": [2]}], "bytes": [b"1"], "list": [[1]], "a.b": [2.5]})
    )
    assert table.to_pydict() == {"a.b": [2.5]}
    assert describe(table).notes[0].endswith("'a', 'bytes', 'list'.")


def test_parquet_types_become_numbers_dates_and_text():
    content = parquet(
        {
            "decimal": [Decimal("1.50")],
            "day": [date(2024, 1, 31)],
            "zoned": pa.array(
                [datetime(2024, 1, 31, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")
            ),
            "span": [timedelta(minutes=1)],
            "category": pa.array(["NA"]).dictionary_encode(),
            "delta": ["text"],
            "nested": [[1, 2]],
        },
        use_dictionary=False,
        column_encoding={"delta": "DELTA_BYTE_ARRAY"},
    )
    moment = datetime(2024, 1, 31)
    assert describe(table := read_table(content)).preview[0][-2:] == ["NA", "text"]
    assert list(table.to_pylist()[0].values()) == [1.5, moment, moment, 60, "NA", "text"]


def _far_corner():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = 1, 2
    book.save(file := io.BytesIO())
    return file.getvalue()


def _padded_workbook():
    file = io.BytesIO(FORMS["xlsx"])
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(2_000_000))
    return file.getvalue()


BOMBS = {
    "bytes": (lambda: b"y\n" + b"1" * 2_000_000, "too_large"),
    "gzip": (lambda: gzip.compress(b"y\n" + b"1\n" * 1_000_000), "too_large"),
    "rows": (lambda: b"y\n" + b"1\n" * 1001, "too_many_rows"),
    "ragged rows": (lambda: b"x,y\n1\n" + b"1,2\n" * 1001, "too_many_rows"),
    "columns": (lambda: b"a," * 30 + b"\n" + b"1," * 30, "too_many_columns"),
    "nesting": (lambda: b'[{"y": ' * 50_000, "too_deep"),
    "json rows": (lambda: b'{"y": 1}\n' * 1001, "too_many_rows"),
    "json keys": (lambda: json.dumps([{n: 1} for n in range(30)]).encode(), "too_many_columns"),
    "parquet rows": (lambda: parquet({"y": pa.nulls(10**6, pa.int8())}), "too_many_rows"),
    "parquet text": (lambda: parquet({"y": ["a" * 10_000] * 500}), "too_large"),
    "xlsx zip": (_padded_workbook, "too_large"),
    "xlsx corner": (_far_corner, "too_large"),
    "xlsx rows": (lambda: workbook(data=[[n] for n in range(1300)]), "too_many_rows"),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_files_past_a_limit_are_refused(bomb):
    make, code = BOMBS[bomb]
    with pytest.raises(LimitError) as refusal:
        read_table(make(), limits=Limits(max_bytes=1_000_000, max_rows=1000, max_columns=20))
    assert refusal.value.code == code
