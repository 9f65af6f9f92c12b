"""Reading a file, and choosing its columns."""

import shutil
import subprocess

import numpy as np
import pytest
from openpyxl import Workbook
from playwright.sync_api import expect
from tests.page.user import VALUES, table

AMBIGUOUS_DAYS = [f"{n % 12 + 1:02}/02/2024" for n in range(200)]
OTHERS = VALUES[::-1]

UNEXPLAINED = """fields => fields
    .filter((field) => !document.getElementById(field.getAttribute("aria-describedby")))
    .map((field) => field.id)"""


def test_a_choice_that_was_shown_stays_and_a_file_may_be_saved_again(user):
    user.open(table(day=AMBIGUOUS_DAYS, temp=OTHERS, sales=VALUES))
    user.sees("#notes", "ambiguous")
    shown = user.pair
    (user.folder / "data.csv").write_text("saved again")
    user.field("Order of dates").select_option("dmy")
    user.sees("#notice", "as it was when you chose it")
    expect(user.page.locator("#preview td").first).to_have_text("2024-02-01")
    assert user.pair == shown == ("temp", "day")

    user.field("Values (y)").select_option("sales")
    user.page.reload()
    expect(user.field("Order of dates")).to_have_value("dmy")
    user.field("Order of dates").select_option("mdy")
    user.sees("#problem", "Choose it again")
    user.open(table(day=AMBIGUOUS_DAYS, temp=OTHERS, sales=VALUES))
    expect(user.page.locator("#preview td").first).to_have_text("2024-01-02")
    assert user.pair == ("sales", "day")


def test_the_suggested_pair_is_two_useful_columns(user):
    numbers, days = range(1, 201), np.datetime64("2024-01-01") + np.arange(200)
    cases = [
        (("births", "date"), table(date=days, day_of_year=numbers, births=VALUES)),
        (("size", ""), table(id=numbers, size=VALUES, batch=[1, 2] * 100)),
        (("height", "age"), table(height=VALUES, age=OTHERS)),
        (("depth", "length"), table(length=VALUES, depth=OTHERS, year=[2007, 2008] * 100)),
    ]
    for number, (pair, text) in enumerate(cases):
        user.open(text, f"{number}.csv")
        assert user.pair == pair

    user.field("Values (y)").select_option("length")
    assert user.pair == ("length", "depth")
    user.field("Against").select_option("length")
    assert user.pair == ("depth", "length")
    assert user.page.locator("select, input:not([type=file])").evaluate_all(UNEXPLAINED) == []


@pytest.fixture(scope="package")
def workbook(tmp_path_factory):
    """Saved by LibreOffice, which also works out the formulas of the last sheet."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not on PATH.")
    book, folder = Workbook(), tmp_path_factory.mktemp("workbook")
    book.active.append(["Notes only"])
    sheets = {
        "Spring": ["size", *VALUES],
        "Été": ["double", *(f"=2*Spring!A{row}" for row in range(2, 202))],
    }
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for cell in cells:
            sheet.append([cell])
    book.save(folder / "book.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    options = ["--headless", "--convert-to", "xlsx", "--outdir", "saved"]
    subprocess.run(["soffice", profile, *options, "book.xlsx"], cwd=folder, check=True)
    return folder / "saved" / "book.xlsx"


def test_a_sheet_is_picked_from_a_list_and_the_other_sheets_fits_stay(user, workbook):
    sheet = user.page.get_by_label("Sheet", exact=True)
    user.field("Data file").set_input_files(workbook)
    expect(sheet.locator("option")).to_have_text(["Spring (automatic)", "Sheet", "Spring", "Été"])
    user.fit(2, "2 groups in size")

    sheet.select_option("Sheet")
    expect(user.page.locator("#problem")).to_be_visible()
    sheet.select_option("Été")
    user.sees("#preview th", "double")
    user.sees_no_report()

    user.page.locator("#fit-list a").click()
    user.sees_report("2 groups in size")
    user.sees("#preview th", "size")
