"""What it costs to leave K out, and to bring ten times the rows."""

import resource
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import Line, at_most, duration, print_table, timed
from benchmarks.models import CURVES, GROUPS, Columns, Curves, Groups
from benchmarks.scoring import error_of, fit_columns, geometric_mean
from unbraid.fits import AnyFit

METHOD = (
    "CPU time, as geometric means over the models. Peak memory is the resident size of a fresh "
    "process above what it held after a small fit, and includes the input arrays."
)
HEADINGS = ("work", "measured", "compared with", "accuracy", "ratio", "target", "met")

Model = Curves | Groups


def run(quick: bool) -> None:
    print_table("Choosing K, and large inputs", METHOD, HEADINGS, _lines(quick))


def _lines(quick: bool) -> Iterator[Line]:
    curves: list[Model] = list(CURVES.values())
    groups: list[Model] = list(GROUPS.values())
    yield _choice("curves", curves, 2_000)
    yield _choice("mixture", groups, 5_000)
    yield from _growth("curves", curves[-1:] if quick else curves[::-2], 10**7)
    yield from _growth("mixture", groups[-1:] if quick else groups[::-2], 10**7)


def _choice(work: str, models: list[Model], rows: int) -> Line:
    given, chosen, right = [], [], 0
    for model in models:
        columns, k = model.columns(rows), len(model.weights)
        given.append(timed(partial(fit_columns, columns, k))[0])
        seconds, fit = timed(partial(fit_columns, columns))
        chosen.append(seconds)
        right += fit.n_components == k
    ours, base = geometric_mean(chosen), geometric_mean(given)
    return (
        *(f"{work}, {rows:,} rows, K left out", duration(ours), f"{duration(base)} with K given"),
        *(f"right K in {right} of {len(models)}", *at_most(ours / base, 4)),
    )


def _growth(work: str, models: list[Model], rows: int) -> Iterator[Line]:
    small, large = (
        np.exp(np.log([_fit_apart(model, n) for model in models]).mean(axis=0))
        for n in (rows // 10, rows)
    )
    seconds, error, peak, size = large
    yield (
        *(f"{work}, {rows:,} rows", duration(seconds), f"{duration(small[0])} for a tenth"),
        *(f"error {error:.4f}; {small[1]:.4f} for a tenth", *at_most(seconds / small[0], 10)),
    )
    yield (
        *(f"{work}, {rows:,} rows, peak memory", f"{peak / 1e6:.0f} MB"),
        *(f"{size / 1e6:.0f} MB of input", "", *at_most(peak / size, 3)),
    )


def _fit_apart(model: Model, rows: int) -> tuple[float, float, float, float]:
    """Seconds, error, peak bytes and input bytes. A fork server's child inherits no peak."""
    columns = np.array(model.columns(rows))
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        np.save(path := Path(folder, "columns.npy"), columns)
        task = pool.submit(_fit_file, path, len(model.weights), model.columns(2_000))
        seconds, fit, peak = task.result()
    return seconds, error_of(model, fit), peak, columns.nbytes


def _fit_file(path: Path, k: int, warm_up: Columns) -> tuple[float, AnyFit, int]:
    fit_columns(warm_up, k)
    before = _peak_bytes()
    seconds, fit = timed(partial(fit_columns, tuple(np.load(path)), k))
    return seconds, fit, _peak_bytes() - before


def _peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
