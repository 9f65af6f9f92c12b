import gzip
import io
import json
import zipfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from unbraid import InputError, LimitError, read_table
from unbraid.tables import Limits, ReadOptions, describe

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
    "parquet": FRAME.set_axis([7, 5, 9]).to_parquet(),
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
