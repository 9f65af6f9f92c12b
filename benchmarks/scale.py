"""What it costs to leave K out, to bring weights or subjects, and to bring ten times the rows."""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.measure import Line, Lines, Run, at_most, duration, timed
from benchmarks.models import (
    CLOUDS,
    COUNTS,
    CURVES,
    GROUPS,
    SUBJECTS,
    SURFACES,
    Arguments,
    Curves,
    Model,
)
from benchmarks.scoring import error_of, fit_to, geometric_mean
from unbraid.arrays import Array
from unbraid.fits import AnyFit

METHOD = (
    "CPU time, as geometric means over the models. K is given unless it says otherwise, and "
    "errors are as above. Peak memory is the resident size of a fresh process above what it held "
    "after a small fit, and includes the input arrays."
)
HEADINGS = ("work", "measured", "compared with", "accuracy", "ratio", "target", "met")

Draw = Callable[[Model], Arguments]


class Cost(NamedTuple):
    seconds: float
    error: float
    peak_bytes: float
    input_bytes: float


def report(run: Run) -> None:
    run.print_table("Choosing K, and large inputs", METHOD, HEADINGS, _lines(run.quick))


def _lines(quick: bool) -> Lines:
    curves, groups, subjects = (list(own.values()) for own in (CURVES, GROUPS, SUBJECTS))
    if quick:
        curves, groups, subjects = curves[:1], groups[:1], subjects[:1]
    yield "curves, 2,000 rows, K left out", partial(_choice, curves, 2_000)
    yield "mixture, 5,000 rows, K left out", partial(_choice, groups, 5_000)

    ordinary = cache(lambda: _time_counting(curves, lambda model: model.arguments(2_000))[0])
    for name, draw in _SMALL_INPUTS.items():
        yield f"{name}, K left out", partial(_small_input, curves, draw, ordinary)

    million = 20_000 if quick else 10**6
    yield f"`group`, {million:,} rows", partial(_with_subjects, subjects[::2], million)
    for work, model, rows in (
        ("curves", CURVES["three curves"], 10 * million),
        ("mixture", GROUPS["three groups"], 10 * million),
        ("3 covariates", SURFACES["3 covariates"], 2 * million),
        ("counts", COUNTS["overdispersed"], 2 * million),
        ("`group`", SUBJECTS["crossing"], 2 * million),
        ("5 columns", CLOUDS["four ellipses"], 2 * million),
    ):
        costs = cache(partial(_tenth_and_whole, model, rows))
        yield f"{work}, {rows:,} rows", partial(_time_growth, costs)
        yield f"{work}, {rows:,} rows, peak memory", partial(_memory_growth, costs)


def _choice(models: list[Model], rows: int) -> Line:
    chosen, right = _time_counting(models, lambda model: model.arguments(rows))
    given = geometric_mean(
        timed(partial(fit_to, model.arguments(rows), len(model.weights)))[0] for model in models
    )
    return duration(chosen), f"{duration(given)} with K given", right, *at_most(chosen / given, 4)


def _small_input(models: list[Model], draw: Draw, ordinary: Callable[[], float]) -> Line:
    seconds, right = _time_counting(models, draw)
    compared = f"{duration(ordinary())} for 2,000 plain rows"
    return duration(seconds), compared, right, *at_most(seconds / ordinary(), 5)


def _time_counting(models: list[Model], draw: Draw) -> tuple[float, str]:
    """The seconds of a fit with K left out, and how often K is right."""
    times, fits = zip(*(timed(partial(fit_to, draw(model))) for model in models), strict=True)
    right = sum(fit.n_components == len(m.weights) for fit, m in zip(fits, models, strict=True))
    return geometric_mean(times), f"right K in {right} of {len(models)}"


def _weighted(weights: Array, model: Model) -> Arguments:
    return model.arguments(len(weights)) | {"sample_weight": weights}


def _histogram(model: Curves) -> Arguments:
    """A million rows, counted in a grid of 1,000 cells."""
    counts, *edges = np.histogram2d(*model.columns(10**6), (25, 40), ((0, 1), (-4, 4)))
    x, y = np.meshgrid(*((own[1:] + own[:-1]) / 2 for own in edges), indexing="ij")
    return {"x": x[counts > 0], "y": y[counts > 0], "sample_weight": counts[counts > 0]}


_SMALL_INPUTS: dict[str, Draw] = {
    "200 plain rows": lambda model: model.arguments(200),
    "300 rows with weights of 1 to 15": partial(_weighted, 1 + np.arange(300) % 15),
    "1,000 rows with weights of a million": partial(_weighted, np.full(1000, 1e6)),
    "1,000 rows with survey weights": partial(_weighted, np.geomspace(100, 5000, 1000)),
    "a million rows counted in 1,000 cells": _histogram,
}


def _with_subjects(models: list[Model], rows: int) -> Line:
    results = []
    for model in models:
        arguments, k = model.arguments(rows), len(model.weights)
        grouped, fit = timed(partial(fit_to, arguments, k))
        plain, plain_fit = timed(partial(fit_to, arguments | {"group": None}, k))
        results.append((grouped, plain, error_of(model, fit), error_of(model, plain_fit)))
    grouped, plain, error, plain_error = map(geometric_mean, zip(*results, strict=True))
    return (
        *(duration(grouped), f"{duration(plain)} without it"),
        *(f"error {error:.4f}; {plain_error:.4f} without it", *at_most(grouped / plain, 4)),
    )


def _time_growth(costs: Callable[[], tuple[Cost, Cost]]) -> Line:
    tenth, whole = costs()
    return (
        *(duration(whole.seconds), f"{duration(tenth.seconds)} for a tenth"),
        f"error {whole.error:.4f}; {tenth.error:.4f} for a tenth",
        *at_most(whole.seconds / tenth.seconds, 11),
    )


def _memory_growth(costs: Callable[[], tuple[Cost, Cost]]) -> Line:
    tenth, whole = costs()
    return (
        f"{whole.peak_bytes / 1e6:.0f} MB, {whole.peak_bytes / whole.input_bytes:.1f}× the input",
        *(f"{tenth.peak_bytes / 1e6:.0f} MB for a tenth", ""),
        *at_most(whole.peak_bytes / max(tenth.peak_bytes, 1), 11),
    )


def _tenth_and_whole(model: Model, rows: int) -> tuple[Cost, Cost]:
    return _fit_apart(model, rows // 10), _fit_apart(model, rows)


def _fit_apart(model: Model, rows: int) -> Cost:
    """A fork server's child inherits no peak."""
    arguments = model.arguments(rows)
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        np.savez(path := Path(folder, "columns.npz"), **arguments)
        task = pool.submit(_fit_file, path, len(model.weights), model.arguments(500))
        seconds, fit, peak = task.result()
    return Cost(seconds, error_of(model, fit), peak, sum(own.nbytes for own in arguments.values()))


def _fit_file(path: Path, k: int, warm_up: Arguments) -> tuple[float, AnyFit, int]:
    fit_to(warm_up, k)
    before = _peak_bytes()
    seconds, fit = timed(partial(fit_to, dict(np.load(path)), k))
    return seconds, fit, _peak_bytes() - before


def _peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
