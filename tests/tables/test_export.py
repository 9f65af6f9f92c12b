import csv
import io
from datetime import datetime

import pyarrow as pa

from unbraid.tables import to_csv, to_lists


def exported(columns):
    text = b"".join(to_csv(pa.table(columns).to_reader())).decode()
    return list(csv.reader(io.StringIO(text, newline="")))


def test_formulas_stay_text_and_negative_numbers_stay_numbers():
    cells = ["=1+1", "+1", "-1", "@A1", "\t=1", " =1", 'a,"b"\n=c']
    rows = exported({"=name": cells, "coded": pa.array(cells).dictionary_encode(), "n": [-1.5] * 7})
    assert rows[0] == ["'=name", "coded", "n"]
    safe = [f"'{cell}" for cell in cells[:-1]] + cells[-1:]
    assert rows[1:] == [[cell, cell, "-1.5"] for cell in safe]


def test_dates_are_as_short_as_their_column_allows():
    day, moment = datetime(2024, 1, 31), datetime(2024, 1, 31, 6, 30)
    rows = exported({"day": [day, None], "moment": [day, moment]})
    assert rows[1:] == [["2024-01-31", "2024-01-31 00:00:00"], ["", "2024-01-31 06:30:00"]]


def test_blocks_are_written_in_order():
    text = b"".join(to_csv(pa.table({"n": range(50)}).to_reader(max_chunksize=7)))
    assert text.split()[1:] == [b"%d" % n for n in range(50)]


def test_lists_hold_only_what_json_can():
    table = pa.table({"y": [1.5, float("inf")], "t": [datetime(2024, 1, 31, 6, 30), None]})
    assert to_lists(table) == {"y": [1.5, None], "t": ["2024-01-31T06:30:00", None]}
