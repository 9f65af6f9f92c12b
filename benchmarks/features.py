"""Everything else that users call, on a small input and a large one."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

import unbraid
from benchmarks.measure import Line, Lines, Run, duration, elapsed
from benchmarks.models import CLOUDS, COUNTS, CURVES, GROUPS, SUBJECTS, SURFACES, VARYING
from benchmarks.scoring import fit_to
from benchmarks.server import UNBRAID, Server
from unbraid import requests, tables
from unbraid.client import Client

Works = Iterator[tuple[str, Callable[[], object]]]

SMALL, LARGE = 500, 10**6
MOST_EXCEL_ROWS = 50_000  # Writing the workbook takes far longer than reading it.
EXAMPLE = Path(__file__).parents[1] / "examples" / "crossing.csv"


def report(run: Run) -> None:
    sizes = (SMALL, 10_000 if run.quick else LARGE)
    headings = ("work", *(f"{rows:,} rows" for rows in sizes))
    run.print_table("Everything else", "Wall time. Fits have K given.", headings, _lines(sizes))
    lines = ((name, partial(_times, [work])) for name, work in _starts())
    run.print_table("Starting up", "Wall time of a new process.", ("command", "time"), lines)


def _lines(sizes: tuple[int, ...]) -> Lines:
    with TemporaryDirectory() as name:
        folder = Path(name)
        for family in (_fits, _uses, partial(_files, folder)):
            yield from _side_by_side(family, sizes)
        with Server(folder, workers=1) as server, Client(server.url) as client:
            yield from _side_by_side(partial(_remote, client, folder), sizes)


def _side_by_side(family: Callable[[int], Works], sizes: tuple[int, ...]) -> Lines:
    for named in zip(*map(family, sizes), strict=True):
        names, works = zip(*named, strict=True)
        yield names[0], partial(_times, works)


def _times(works: Iterable[Callable[[], object]]) -> Line:
    return [duration(elapsed(work)) for work in works]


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
    known = np.where(np.arange(rows) % 10, np.nan, labels)
    yield "curves, a tenth of the labels known", partial(curves, label=known)
    yield "curves, with weights", partial(curves, sample_weight=1 + np.arange(rows) % 3)
    recorded = {"on a log scale": np.exp(y), "with a limit": y.clip(-1), "rounded": y.round(1)}
    for name, values in recorded.items():
        yield f"curves, {name}", partial(unbraid.fit_regression, x, values, 2)
    yield "curves, `by` five subsets", partial(curves, by=np.arange(rows) % 5)
    for name, model in {
        "curves, subjects of 10 rows": SUBJECTS["skewed noise"],
        "curves of counts": COUNTS["overdispersed"],
        "curves of successes": COUNTS["successes"],
        "3 covariates": SURFACES["3 covariates"],
        "12 covariates": SURFACES["12 covariates"],
        "5 columns": CLOUDS["four ellipses"],
    }.items():
        yield name, partial(fit_to, model.arguments(rows), len(model.weights))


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
    surface, cloud = SURFACES["3 covariates"], CLOUDS["four ellipses"]
    fit, arguments = fit_to(surface.arguments(min(rows, 5000)), 2), surface.arguments(rows)
    yield "`band` with 3 covariates", partial(fit.band, arguments["x"])
    yield "`predict_proba` with 3 covariates", partial(fit.predict_proba, **arguments)
    yield "report of 3 covariates", partial(fit.report, *arguments.values())
    fit, arguments = fit_to(cloud.arguments(min(rows, 5000)), 4), cloud.arguments(rows)
    yield "`predict_proba` in 5 columns", partial(fit.predict_proba, **arguments)
    yield "report of 5 columns", partial(fit.report, *arguments.values())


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
        with (path := folder / f"table-{rows}").open("wb") as file:
            write(file)
        yield f"read {name}", partial(tables.read_table, path)


def _remote(client: Client, folder: Path, rows: int) -> Works:
    x, y = CURVES["skewed noise"].columns(rows)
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
