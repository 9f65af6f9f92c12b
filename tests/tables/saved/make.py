"""Has LibreOffice save a workbook, and its second sheet as CSV. Needs `soffice` on the PATH."""

import subprocess
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openpyxl

HERE = Path(__file__).parent
AS_CSV = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,true,false,false,2"

book, rng = openpyxl.Workbook(), np.random.default_rng(0)
book.properties.creator, book.active.title = None, "About"
book.active.append(["Made-up readings on two lines"])
sheet = book.create_sheet("Readings")
for row in (["Dose trial"], [], ["site", "id", "day", "dose", "response", "share", "twice"]):
    sheet.append(row)
sheet.append([None, None, None, "mg", "mmHg", None, None])
for n in range(120):
    dose, day = round(rng.uniform(0, 10), 2), date(2024, 1, 1) + timedelta(n)
    response = round(dose + 6 * (n % 3 == 0) + rng.normal(0, 0.4), 2)
    sheet.append([("Zürich", "Genève")[n // 60], n, day, dose, response, n / 200, f"=2*D{n + 5}"])
    sheet[f"B{n + 5}"].number_format, sheet[f"F{n + 5}"].number_format = "00000", "0.0%"
for cells in ("A1:G1", "A5:A64", "A65:A124"):
    sheet.merge_cells(cells)
for row in (["Total", None, None, "=SUM(D5:D124)", "=SUM(E5:E124)"], [], ["Source: made up"]):
    sheet.append(row)

with TemporaryDirectory() as folder:
    book.save(source := Path(folder, "libreoffice.xlsx"))
    office = ["soffice", f"-env:UserInstallation=file://{folder}", "--headless", "--outdir", HERE]
    for form in ("xlsx", AS_CSV):
        subprocess.run([*office[:3], "--convert-to", form, *office[3:], source], check=True)
