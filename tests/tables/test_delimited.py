import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.tables.reading import column, read

from unbraid import InputError, read_table
from unbraid.tables import describe, reader
from unbraid.tables.formats import delimited

pytestmark = pytest.mark.filterwarnings("ignore::unbraid.tables.ReadingNote")

CLEAN = "site,x,y\nZürich,1.5,1200.25\nBern,-2.25,30\nGenève,3,4500\n"
EXPECTED = {"site": ["Zürich", "Bern", "Genève"], "x": [1.5, -2.25, 3], "y": [1200.25, 30, 4500]}
BODY = CLEAN.partition("\n")[2]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("4500", "4.500"),
    "thousands spaces": EUROPEAN.replace("1200", "1\xa0200").replace("4500", "4 500"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"').replace("4500", '"4,500"'),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "mac lines": CLEAN.replace("\n", "\r"),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Readings, 2024\n\n" + CLEAN,
    "padded title": "Größe,,\n,,\n" + CLEAN,
    "metadata": "Rows,3,\nExported,2024-01-31,\n" + CLEAN,
    "comments": "# made by hand\n" + CLEAN + "# the end\n",
    "group names": "Place,Values,\n" + CLEAN,
    "units": "site,x,y\n,(m),kg\n" + BODY,
    "total": CLEAN + "Total,2.25,5730.25\n",
    "total and mean": CLEAN + "Total,2.25,5730.25\nMean,0.75,1910\n",
    "total and source": CLEAN + "Total,2.25,5730.25\nMax,3,4500\n,,\nSource: a book,,\n",
    "total and credits": CLEAN + "Total,2.25,5730.25\nBy,the lab,\nOn,2024-01-31,\n",
    "credit": CLEAN + "\nCourtesy NOAA\n",
    "some units": "site,x,y\ntown,mg,score\n" + BODY,
    "units of any kind": "site,x,y\n,OD600,cfu\n" + BODY,
    "units below every name": "site,x,y\ntown,mg,mmHg\n" + BODY,
    "empty rows at the end": CLEAN + "\n   \n" + ",,\n" * 100,
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter in data": "site,x,y\n" + BODY.replace("\n", ",\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("Bern", '"Bern"'),
    "space before quotes": CLEAN.replace(",30", ', "30"'),
    "savetxt": "# " + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_read_as_the_clean_file(form):
    assert read(FORMS[form]).to_pydict() == EXPECTED


def test_paths_streams_and_mapped_files_read_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_LARGE", 10)
    monkeypatch.setattr(delimited, "_PIECE", 10)
    for form in ("clean", "utf-16", "gzip", "total and source", "title"):
        content = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode()
        (path := tmp_path / form).write_bytes(content)
        for source in (path, str(path), io.BytesIO(content)):
            assert read_table(source).to_pydict() == EXPECTED


def test_a_file_that_packs_unusually_well_is_read_whole():
    assert read(gzip.compress(b"y\n" + b"1\n" * 10_000, mtime=0)).num_rows == 10_000


@pytest.mark.parametrize(
    "text", ['"","y"\n"1",0.5\n"2",1.5\n', '"y"\t"z"\n"1"\t0.5\t1\n"2"\t1.5\t2\n']
)
def test_row_names_are_kept_as_an_identifier(text):
    names, y, *_ = describe(read(text)).columns
    assert (names.name, names.identifier, y.name, y.identifier) == ("column1", True, "y", False)


@pytest.mark.parametrize(
    "last", ["New York,,", "Max,1,2", "Total,1,2\nBern,1,2", "Mean Street,1,2"]
)
def test_a_last_row_of_data_is_not_taken_for_a_footnote(last):
    assert read(CLEAN + last).num_rows == 4 + last.count("\n")


@pytest.mark.parametrize("first", ["a,<0.5,<0.5", "a,ND,ND\nb,ND,1", "a,NA,NA"])
def test_a_first_row_of_data_is_not_taken_for_names_or_units(first):
    table = read(f"site,x,y\n{first}\n{BODY}")
    assert (table.column_names, table["site"][0].as_py()) == (["site", "x", "y"], "a")


def test_a_total_inside_the_table_is_kept_and_noted():
    table = read(CLEAN + "Subtotal,2.25,5730.25\n" + BODY)
    assert table.num_rows == 7
    assert "'Subtotal' was kept" in describe(table).notes[0]


def test_terminal_codes_do_not_make_a_file_binary():
    assert read("a,y\n\x1b[31mb\x1b[0m,1\n")["y"].to_pylist() == [1]


def test_what_is_left_out_is_noted():
    notes = describe(read("Report\n\n" + FORMS["total"])).notes
    assert notes == [
        "The column names were taken from row 3.",
        "Left out below the table: 'Total'.",
    ]


def test_a_file_without_a_header_keeps_its_first_row():
    assert read("1,5;10,5\n2,5;3\n").to_pydict() == {"column1": [1.5, 2.5], "column2": [10.5, 3]}
    assert read("a,NA\nb,2\n").to_pydict() == {"column1": ["a", "b"], "column2": [None, 2]}
    assert read("1,2\n3,4\n", header_row=1).to_pydict() == {"1": [3], "2": [4]}
    assert read("x,y\n3,4\n", header_row=0).num_rows == 2


def test_a_single_column_keeps_its_decimal_commas_and_missing_values():
    assert read('y\n1,5\n\n2\nNA\n""\n3,25\n').to_pydict() == {
        "y": [1.5, None, 2, None, None, 3.25]
    }


def test_one_column_of_decimal_commas_is_told_from_two_of_whole_numbers():
    sure, unsure = "mass, kg\n8,14\n16,07\n", "mass, kg\n8,1\n16,7\n"
    assert read(sure).to_pydict() == {"mass, kg": [8.14, 16.07]}
    for text, count in {sure: "one", "8,14\n16,07\n": "one", "y,m\n2020,01\n": "two"}.items():
        assert f"read as {count}." in describe(read(text)).notes[-1]
    with pytest.raises(InputError, match=r"ambiguous.*decimal"):
        read(unsure)
    assert read(unsure, decimal=",").to_pydict() == {"mass, kg": [8.1, 16.7]}
    assert read(unsure, decimal=".").to_pydict() == {"mass": [8, 16], "kg": [1, 7]}
    for text in ("x,y\n8,14\n16,17\n", "x, y\n8,120\n16,7\n"):
        assert read(text).column_names == ["x", "y"]


@pytest.mark.parametrize(
    "names", ["2020,2021,2022", "1990,2010,2015", "2020,2010,2000", "400,450,500"]
)
def test_years_and_steps_can_name_columns(names):
    assert read(f"land,{names}\nA,5.5,6,1.5\nB,7.5,9.5,2\n").column_names[1:] == names.split(",")


def test_rows_of_years_are_not_taken_for_names():
    assert read("A,1950,2010\nB,1930,1999\nC,1941,2003\n").num_rows == 3


def test_repeated_names_are_all_numbered():
    assert read("a,a,b\n1,2,3\n").column_names == ["a (1)", "a (2)", "b"]


def test_rows_of_missing_values_stay_in_place():
    assert read("x,y\n1,2\nNA,NA\n3\n5,6\n").to_pydict() == {
        "x": [1, None, 3, 5],
        "y": [2, None, None, 6],
    }


@pytest.mark.parametrize(
    ("late", "value"), [("2.5", 2.5), ("NA", None), ("1,000.5", 1000.5), ("#DIV/0!", None)]
)
def test_a_change_far_down_the_file_is_seen(late, value):
    assert column(*range(1000), late)[0][-2:] == [999, value]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        *[
            (name, "cp1252")
            for name in ("Größe", "µg/L", "días", "Prix €", "Température (°C)", "m²")
        ],
        ("Wysokość,Długość", "cp1250"),
        ("Длина,Ширина", "cp1251"),
        ("身長,体重", "cp932"),
        ("身高,体重", "gbk"),
        ("身長,体重", "utf-16"),
    ],
)
def test_a_few_letters_over_many_numbers_show_the_encoding(names, encoding):
    names = [*names.split(","), "weight"]
    rows = [names, *([f"{n / 7:.3f}"] * len(names) for n in range(500))]
    assert read("\n".join(map(",".join, rows)).encode(encoding)).column_names == names


def test_an_accent_far_down_a_windows_file_is_seen():
    text = "name,y\n" + "plain,1\n" * 30_000 + "café crème,2\n"
    table = read(text.encode("cp1252"))
    assert table["name"][-1].as_py() == "café crème"
    assert "Windows-1252" in describe(table).notes[0]


def test_a_bad_first_cell_is_not_taken_for_the_header():
    assert read("y\nabout 5\n1\n2\n").column_names == ["y"]
    assert read("x,y\noops,1\n2,3\n4,5\n").column_names == ["x", "y"]


def test_quoted_line_breaks_are_kept():
    assert read('y,note\n1,"a\nb"\n2,c\n')["note"].to_pylist() == ["a\nb", "c"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        ("x,y\n0.5,7,701\n1.5,8,020\n", "Line 2 has 3 cells"),
        ("x,y\n1,2\n1,2\n3,4,5\n", "Line 4 has 3 cells"),
        ("y,note\n" + "1,a\n" * 300 + '2,"open\n3,b\n', "quotation mark"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "is a picture"),
        ('<svg xmlns="x"><path d="M 1,2"/></svg>', "is a picture"),
        ("<!DOCTYPE html>\n<p>1,2</p>", "not a table"),
        (bytes(range(256)), "not a table"),
        (
            "Dear all,\n\nIn 2020, as agreed, we met and ate.\nIt was good, and so we came back.",
            "prose",
        ),
        ("This is a line of words with no commas.\nAnd here is one more of them.\n", "prose"),
        (
            "name,remark\na,It was good and we ate well.\nb,So we all came back for more.",
            "no numbers",
        ),
        (b"name,y\n" + "é,1\n".encode() * 50_000 + b"\xff,2\n", "not text in the encoding"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_unreadable_files_are_refused_with_the_cause(content, words):
    with pytest.raises(InputError, match=words):
        read(content)


def test_a_named_encoding_is_used_or_refused():
    assert read("имя,y\nж,1\n".encode("cp1251"), encoding="cp1251").column_names == ["имя", "y"]
    for encoding in ("zip", "utf-8"):
        with pytest.raises(InputError, match=f"text in the encoding '{encoding}'"):
            read(CLEAN.encode("cp1252"), encoding=encoding)


PIECES = [
    *',;\t"\n\n \r[]{}:#',
    "1",
    "2.5",
    "1,234",
    "x",
    "NA",
    "1/2/2024",
    "3:04",
    "é",
    "sep=",
    "\0",
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_text_is_read_or_refused_cleanly(pieces):
    try:
        assert describe(read("".join(pieces))).rows > 0
    except InputError as error:
        assert error.message and error.remedy
