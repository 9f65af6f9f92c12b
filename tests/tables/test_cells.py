"""Users' cells come back as they were written, through every interface."""

import csv
import io
import json
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import unbraid
from unbraid import Client, InputError, requests
from unbraid.cli import app
from unbraid.tables import ReadingNote, ReadOptions, describe, read_cells, to_csv, to_lists
from unbraid.tables.columns import typed

OWN = {
    "id": ["00007", "7", "070"],
    "country": ["NA", "DE", "US"],
    "name": ["Müller", " padded ", "N/A"],
    "version": ["1.10", "1.1", "2.0"],
    "size": ["5.60", "-1.50", "7.25"],
    "price": ["$10.50", "-$3", "$1,200.00"],
    "when": ["2024-03-01T00:30:00+02:00", "2024-03-02T00:30:00Z", "NA"],
    "clock": ["00:15", "6:30", "23:59"],
}
BLANK = 4  # The row of data that is left blank.


@pytest.fixture(scope="module")
def rows():
    """Two lines that only the subjects' 20-digit ids tell apart well."""
    rng = np.random.default_rng(0)
    rows = [[*OWN, "subject", "x", "y"]]
    for n in range(240):
        x, subject = rng.uniform(0, 10), n % 30
        y = x + 4 * (subject % 3 == 0) + rng.normal(0, 0.5)
        own = [cells[n % 3] for cells in OWN.values()]
        rows.append([*own, str(10**19 + subject), f"{x:.2f}", f"{y:.2f}"])
    rows.insert(1 + BLANK, [""] * len(rows[0]))
    return rows


@pytest.fixture(params=["csv", "ragged csv", "parquet"])
def path(request, rows, tmp_path):
    path = tmp_path / "data"
    if request.param == "parquet":
        pq.write_table(pa.table(list(zip(*rows[1:], strict=True)), rows[0]), path)
        return path
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(row if any(row) else [] for row in rows)
        file.write("  \n" * (request.param == "ragged csv"))
    return path


def own_cells(content, width):
    assert content.startswith(b"\xef\xbb\xbf")  # Or Excel would garble Müller.
    return [row[:width] for row in csv.reader(io.StringIO(content.decode("utf-8-sig")))]


def cli(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_the_command_line_gives_the_cells_back(rows, path, tmp_path):
    out = tmp_path / "rows.csv"
    done = cli("fit", path, "--x=x", "--y=y", "--group=subject", "--rows", out)
    assert done.stdout.startswith("2 curves")
    assert own_cells(out.read_bytes(), len(rows[0])) == rows


def test_the_server_gives_the_cells_back(server, rows, path, tmp_path):
    with Client(server.url) as client:
        job = client.submit(data=path, x="x", y="y", group="subject")
        assert client.wait(job).n_components == 2
        client.download(job, "rows.csv", out := tmp_path / "rows.csv")
    assert own_cells(out.read_bytes(), len(rows[0])) == rows
    columns = server.http.get(f"/v1/jobs/{job.id}/rows?limit=5").json()["columns"]
    assert {name: columns[name][:3] for name in OWN} == OWN
    assert (columns["x"][0], columns["component"][BLANK]) == (float(rows[1][-2]), None)


@pytest.mark.filterwarnings("ignore::unbraid.tables.ReadingNote")
def test_python_keeps_ids_apart(rows, path):
    table = unbraid.read_table(path)
    for name in ("id", "country", "version"):
        assert table[name][:3].to_pylist() == OWN[name]
    assert unbraid.fit_regression(table["x"], table["y"], group=table["subject"]).n_components == 2


def test_notes_reach_every_interface(server, tmp_path):
    values = np.random.default_rng(0).normal(size=50)
    lines = [f"{45000 + n},{y:.2f},{n + 10}/1/24" for n, y in enumerate(values[:20])]
    (path := tmp_path / "data.csv").write_text("\n".join(["date,y,other", *lines, "Total,1,"]))
    expected = ("Left out below the table: 'Total'", "Column 'date' was read as numbers")
    with pytest.warns(ReadingNote) as caught:
        unbraid.read_table(path)
    with Client(server.url) as client:
        fit = client.fit_regression("date", "y", 1, data=path)
        uploaded = client.upload(path)
    line = ("fit", path, "--x=date", "--y=y", "-k1")
    for text in (
        " ".join(str(warning.message) for warning in caught),
        " ".join(warning.message for warning in fit.warnings if warning.code == "reading_note"),
        " ".join(uploaded.notes),
        cli("inspect", path).stderr,
        cli(*line).output,
        cli(*line, "--json").stdout,
        cli(*line, "--json", "--url", server.url).stdout,
        cli(*line, "--url", server.url, "--detach").stderr,
    ):
        assert [text.count(note) for note in expected] == [1, 1]
    assert "'other'" not in str(fit)  # The fit does not use that column.


def test_an_empty_column_is_named():
    table = read_cells(b"note,y\n" + b",1\nNA,2\n" * 10)
    assert [(c.type, c.missing) for c in describe(table).columns] == [("text", 20), ("number", 0)]
    with pytest.raises(InputError, match="Column 'note' is empty"):
        requests.check(requests.MixtureRequest(model="mixture", dataset="d", y="note"), table)


def test_labels_are_blank_where_r_and_pandas_leave_them_so():
    lines = [
        f"{n % 2 * 9 + n / 50},{('AA', 'AB', 'NA')[min(n, 2)]},{('1.0', '2.0', '')[min(n, 2)]}"
        for n in range(40)
    ]
    table = read_cells("\n".join(["y,r,pandas", *lines]).encode())
    for label, names in {"r": {"AA", "AB"}, "pandas": {"1", "2"}}.items():
        request = requests.MixtureRequest(model="mixture", dataset="d", y="y", label=label)
        assert set(requests.run(request, table).names) == names


FAMILIES = [
    ["1", "007", "-3", "1.10", "1.1", "12345678901234567890"],
    ["1,5", "1,234", "1.234", "(3)", "2"],
    ["$3", "$1,200.50", "4", "5 kg"],
    ["01/02/68", "31/01/60", "2024-01-31", "Jan-00", "6:30"],
    ["20230601", "01.2000", "true", "DE"],
]
CELLS = st.sampled_from(FAMILIES).flatmap(
    lambda family: st.lists(st.sampled_from([*family, "NA", "-", ""]), min_size=1, max_size=6)
)


@pytest.mark.filterwarnings("ignore::unbraid.tables.ReadingNote")
@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(CELLS)
def test_cells_are_kept_and_each_converts_as_its_whole_column_does(cells):
    content = ("n;v\n" + "".join(f"1;{cell}\n" for cell in cells)).encode()
    options = ReadOptions(header_row=1)
    table, values = read_cells(content, options), unbraid.read_table(content, options)["v"]
    assert table["v"].to_pylist() == [cell or None for cell in cells]
    for row in range(len(cells)):
        assert typed(table.field("v"), table["v"][row : row + 1]).equals(values[row : row + 1])


def test_json_holds_numbers_where_that_changes_no_cell():
    table = read_cells(b"count,mass,fixed,flag\n1,2.0,1.50,TRUE\nNA,-0.25,2.25,FALSE\n")
    assert list(to_lists(table).values()) == [
        [1, None],
        [2, -0.25],
        ["1.50", "2.25"],
        [True, False],
    ]


def test_parquet_times_keep_their_zone():
    moments = pa.array([datetime(2024, 1, 31, tzinfo=UTC)], pa.timestamp("us", "Asia/Tokyo"))
    pq.write_table(pa.table({"t": moments}), file := io.BytesIO())
    assert b"2024-01-31 09:00:00+0900" in b"".join(to_csv(read_cells(file.getvalue()).to_reader()))


def test_a_date_that_starts_like_a_formula_is_guarded():
    assert b"'=Jan 2024" in b"".join(
        to_csv(read_cells(b"t,y\n=Jan 2024,1\nFeb 2024,2\n").to_reader())
    )


def test_typed_columns_as_format_1_stored_them_still_work():
    problem = json.dumps(vars(InputError("ambiguous_column", "It is ambiguous.", column="d")))
    columns = {"y": [0.5, 9.5] * 5, "t": [datetime(2024, 1, n + 1) for n in range(10)]}
    field = pa.field("d", pa.string(), metadata={"fault": problem})
    table = pa.table(columns).append_column(field, pa.array(["1/2/2024"] * 10))
    request = requests.RegressionRequest(model="regression", dataset="d", x="t", y="y", group="d")
    requests.check(request, table)
    with pytest.raises(InputError, match="It is ambiguous"):
        requests.check(request.model_copy(update={"x": "d"}), table)
    assert b'0.5,"2024-01-01","1/2/2024"' in b"".join(to_csv(table.to_reader()))


def test_a_comment_keeps_its_place_and_is_noted():
    table = read_cells(b"x,y\n1,2\n# paused, then resumed, twice\n3,4\n")
    assert (table["x"].to_pylist(), len(describe(table).notes)) == (["1", None, "3"], 1)


def test_an_accent_far_down_still_gets_the_byte_order_mark():
    table = read_cells(b"name,y\n" + b"a,1\n" * 10 + "é,2\n".encode())
    assert next(to_csv(table.to_reader(max_chunksize=5))) == b"\xef\xbb\xbf"
    assert next(to_csv(read_cells(b"name,y\na,1\n").to_reader())).startswith(b'"name"')
