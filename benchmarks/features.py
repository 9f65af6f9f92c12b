"""Everything else that users call, on a small input and a large one."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

import unbraid
from benchmarks.measure import Line, duration, elapsed, print_table
from benchmarks.models import CURVES, GROUPS, VARYING
from benchmarks.server import UNBRAID, Server
from unbraid import requests, tables
from unbraid.client import Client

Works = Iterator[tuple[str, Callable[[], object]]]

SMALL, LARGE = 500, 10**6
MOST_EXCEL_ROWS = 50_000  # Writing the workbook takes far longer than reading it.
EXAMPLE = Path(__file__).parents[1] / "examples" / "crossing.csv"


def run(quick: bool) -> None:
    sizes = (SMALL, LARGE // 10 if quick else LARGE)
    headings = ("work", *(f"{rows:,} rows" for rows in sizes))
    with TemporaryDirectory() as name:
        folder = Path(name)
        families = (_fits, _uses, partial(_files, folder), partial(_remote, folder))
        lines = (line for family in families for line in _lines(family, sizes))
        print_table("Everything else", "Wall time. Fits have K given.", headings, lines)
    lines = ((name, duration(elapsed(work))) for name, work in _starts())
    print_table("Starting up", "Wall time of a new process.", ("command", "time"), lines)


def _lines(family: Callable[[int], Works], sizes: tuple[int, ...]) -> Iterator[Line]:
    columns = [{name: duration(elapsed(work)) for name, work in family(rows)} for rows in sizes]
    return ((name, *(column[name] for column in columns)) for name in columns[0])


def _fits(rows: int) -> Works:
    x, y, labels = CURVES["skewed noise"].sample(rows)
    curves = partial(unbraid.fit_regression, x, y, 2)
    groups = partial(unbraid.fit_mixture, GROUPS["skewed"].sample(rows), 2)
    for model, fit in {"curves": curves, "mixture": groups}.items():
        yield model, fit
        yield f"{model}, the paper's method", partial(fit, method="minimum_distance")
        yield f"{model}, bootstrap of 50", partial(fit, bootstrap=50)
    varying = VARYING.columns(rows)
    yield "curves, varying weights and spread", partial(unbraid.fit_regression, *varying, 2)
    yield (
        "curves, groups of about 10 rows",
        partial(curves, group=np.arange(rows) // 20 * 2 + labels),
    )
    known = np.where(np.arange(rows) % 10, np.nan, labels)
    yield "curves, a tenth of the labels known", partial(curves, label=known)
    yield "curves, with counts", partial(curves, sample_weight=1 + np.arange(rows) % 3)


def _uses(rows: int) -> Works:
    x, y = CURVES["skewed noise"].columns(rows)
    values = GROUPS["skewed"].sample(rows)
    fit, mixture = unbraid.fit_regression(x, y, 2), unbraid.fit_mixture(values, 2)
    table, request = pa.table({"x": x, "y": y}), requests.PredictRequest()
    fit.image("png")  # Matplotlib loads here, not in a timed call.
    yield "`predict`", partial(fit.predict, x)
    yield "`band`", partial(fit.band, x)
    yield "`predict_proba`", partial(fit.predict_proba, x, y)
    yield "`predict_proba` of a mixture", partial(mixture.predict_proba, values)
    yield "rows as CSV", lambda: sum(map(len, tables.to_csv(requests.predict(fit, request, table))))
    yield "to JSON and back", lambda: unbraid.from_json(fit.to_json())
    yield "summary", fit.summary
    yield "PNG of curves", partial(fit.image, "png", x, y)
    yield "SVG of curves", partial(fit.image, "svg", x, y)
    yield "PNG of a mixture", partial(mixture.image, "png", values)
    yield "report", partial(fit.report, x, y)


def _files(folder: Path, rows: int) -> Works:
    x, y, labels = CURVES["crossing"].sample(rows)
    frame = pd.DataFrame({"x": x, "y": y, "kind": np.array(["a", "b"])[labels]}).round(5)
    days = pd.date_range("2020-01-01", periods=1000).strftime("%d/%m/%Y").to_numpy()
    european = frame.assign(x=np.resize(days, rows))
    csv, json = partial(frame.to_csv, index=False), partial(frame.to_json, orient="records")
    writers = {
        "CSV": csv,
        "gzipped CSV": partial(csv, compression={"method": "gzip", "compresslevel": 1}),
        "UTF-16 TSV": partial(csv, sep="\t", encoding="utf-16"),
        "CSV with decimal commas and dates": partial(
            european.to_csv, index=False, sep=";", decimal=","
        ),
        "Parquet": frame.to_parquet,
        "JSON": json,
        "JSON Lines": partial(json, lines=True),
        f"xlsx, at most {MOST_EXCEL_ROWS:,} rows": partial(
            frame.head(MOST_EXCEL_ROWS).to_excel, index=False, engine="openpyxl"
        ),
    }
    for name, write in writers.items():
        with (path := folder / "table").open("wb") as file:
            write(file)
        yield f"read {name}", partial(tables.read_table, path)


def _remote(folder: Path, rows: int) -> Works:
    x, y = CURVES["skewed noise"].columns(rows)
    with Server(folder, workers=1) as server, Client(server.url) as client:
        job = client.submit(x=x, y=y, n_components=2)
        client.wait(job)
        client.download(job, "plot.png", folder / "plot.png")  # Loads Matplotlib there.
        yield "curves through the client", partial(client.fit_regression, x, y, 2)
        for output in ("rows.csv", "report.html"):
            yield f"download {output}", partial(client.download, job, output, folder / output)


def _starts() -> Works:
    commands = {
        "`python`": (sys.executable, "-c", ""),
        "`import unbraid`": (sys.executable, "-c", "import unbraid"),
        "`import unbraid.client`": (sys.executable, "-c", "import unbraid.client"),
        "`unbraid --help`": (*UNBRAID, "--help"),
        "`unbraid fit` on the example": (*UNBRAID, "fit", EXAMPLE, "--x=hour", "--y=temperature"),
    }
    for name, command in commands.items():
        yield name, partial(subprocess.run, command, check=True, capture_output=True)
