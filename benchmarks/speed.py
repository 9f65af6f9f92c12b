"""The default fit beside its peers, on the same rows."""

from collections.abc import Callable, Iterable
from functools import partial
from statistics import mean
from typing import Any

from benchmarks import peers
from benchmarks.measure import Line, Lines, Run, at_least, duration, timed
from benchmarks.models import (
    CLOUDS,
    COUNTS,
    CURVES,
    GROUPS,
    SURFACES,
    Clouds,
    Curves,
    Groups,
    Model,
    Surfaces,
)
from benchmarks.scoring import (
    Y_GRID,
    curve_error,
    density_error,
    error_of,
    fit_to,
    geometric_mean,
    label_error,
    total_error,
)
from unbraid.arrays import Array

Times = tuple[float, float, float, float]  # Our seconds and error, then the peer's.
Race = Callable[[Any, int], Times]  # Of a model and a number of rows.

METHOD = (
    "CPU time of the fit alone, without start-up or file reading, as geometric means over the "
    "models. K is given unless it says otherwise. flexmix is `stepFlexmix(y ~ bs(x, df), k, "
    "nrep = 3)`, with df = 12 for curves and 7 for counts and for each covariate; with K left out, "
    "BIC chooses from `k = 1:5`. mclust is `Mclust(y, G = K:12)` merged by `clustCombi`, and in "
    "several columns `Mclust(y)`. mixsqp has 100 atoms.\n\n"
    "The error of curves and surfaces is the worst one's mean distance from the truth, for counts "
    "on the scale of the link. With K left out, it is the share of models with a wrong K. That of "
    "mixtures is the worst group's L1 distance; beside mixsqp, which finds no groups, it is the "
    "whole density's. In several columns it is the mean share of rows in a wrong group."
)
HEADINGS = (
    *("work", "peer", "models", "unbraid's time", "peer's time"),
    *("unbraid's error", "peer's error", "faster by", "target", "met"),
)


def report(run: Run) -> None:
    run.print_table("Speed beside the peers", METHOD, HEADINGS, _lines(run.quick))


def _lines(quick: bool) -> Lines:
    curves, counts, surfaces, groups, clouds = (
        list(models.values()) for models in (CURVES, COUNTS, SURFACES, GROUPS, CLOUDS)
    )
    coarse, fine = partial(_race_curves, df=7), partial(_race_curves, df=12)
    mclust, mixsqp, normals = (
        partial(_race_groups, peer) for peer in (peers.mclust, peers.mixsqp, peers.gaussian_mixture)
    )
    # Where the peer is slow, a few models stand for all.
    for work, rows, race, models, peer, target in (
        ("curves, {} rows", 100, fine, curves, "flexmix", 1),
        ("curves, {} rows", 500, fine, curves, "flexmix", 2),
        ("curves, {} rows", 2_000, fine, curves, "flexmix", 4),
        ("curves, {} rows", 20_000, fine, curves, "flexmix", 15),
        ("curves, {} rows", 10**6, partial(fine, starts=1), curves[:1], "flexmix, one start", 100),
        ("curves, {} rows, K left out", 2_000, _race_counting, curves, "flexmix", 5),
        ("3 to 12 covariates, {} rows", 2_000, coarse, surfaces, "flexmix", 2),
        ("3 to 12 covariates, {} rows", 20_000, coarse, surfaces, "flexmix", 6),
        ("3 covariates, {} rows", 10**6, coarse, surfaces[:1], "flexmix", 50),
        ("counts, {} rows", 2_000, coarse, counts, "flexmix", 4),
        ("mixture, {} rows", 5_000, mclust, groups, "mclust", 20),
        ("mixture, {} rows", 100_000, mixsqp, groups[1:2], "mixsqp", 100),
        ("mixture, {} rows", 10**6, normals, groups, "GaussianMixture", 10),
        ("5 columns, {} rows, K left out", 5_000, _race_mclust, clouds, "mclust", 10),
        ("5 columns, {} rows", 10**6, _race_normals, clouds, "GaussianMixture", 2),
    ):
        if quick and rows > 2_000:
            rows, models = min(rows, 5_000), models[:1]
        average = mean if race in (_race_counting, _race_mclust, _race_normals) else geometric_mean
        yield work.format(f"{rows:,}"), partial(_line, race, models, rows, peer, target, average)


def _line(
    race: Race,
    models: list[Model],
    rows: int,
    peer: str,
    target: float,
    average: Callable[[Iterable[float]], float],
) -> Line:
    times, errors, peer_times, peer_errors = zip(*(race(m, rows) for m in models), strict=True)
    ours, theirs = geometric_mean(times), geometric_mean(peer_times)
    return (
        *(peer, str(len(models)), duration(ours), duration(theirs)),
        *(f"{average(errors):.4f}", f"{average(peer_errors):.4f}"),
        *at_least(theirs / ours, target),
    )


def _race_curves(model: Curves | Surfaces, rows: int, df: int, starts: int = 3) -> Times:
    arguments, k = model.arguments(rows), len(model.weights)
    seconds, fit = timed(partial(fit_to, arguments, k))
    peer_seconds, heights = peers.flexmix(model, arguments, df, k, starts)
    return seconds, error_of(model, fit), peer_seconds, curve_error(model, heights)


def _race_counting(model: Curves, rows: int) -> Times:
    arguments, k = model.arguments(rows), len(model.weights)
    seconds, fit = timed(partial(fit_to, arguments))
    peer_seconds, heights = peers.flexmix(model, arguments, 12, None)
    return seconds, fit.n_components != k, peer_seconds, heights.shape[1] != k


def _race_groups(
    peer: Callable[[Array, int], tuple[float, Array]], model: Groups, rows: int
) -> Times:
    y, k = model.sample(rows), len(model.weights)
    seconds, fit = timed(partial(fit_to, {"y": y}, k))
    peer_seconds, theirs = peer(y, k)
    ours = fit.component_pdf(Y_GRID)
    if peer is peers.mixsqp:
        errors = total_error(model, ours @ fit.weights), total_error(model, theirs)
    else:
        errors = density_error(model, ours), density_error(model, theirs)
    return seconds, errors[0], peer_seconds, errors[1]


def _race_mclust(model: Clouds, rows: int) -> Times:
    y, truth = model.sample(rows)
    seconds, fit = timed(partial(fit_to, {"y": y}))
    peer_seconds, labels = peers.mclust_labels(y)
    errors = label_error(truth, fit.predict_labels(y)), label_error(truth, labels)
    return seconds, errors[0], peer_seconds, errors[1]


def _race_normals(model: Clouds, rows: int) -> Times:
    (y, truth), k = model.sample(rows), len(model.weights)
    seconds, fit = timed(partial(fit_to, {"y": y}, k))
    peer_seconds, labels = peers.gaussian_mixture_labels(y, k)
    errors = label_error(truth, fit.predict_labels(y)), label_error(truth, labels)
    return seconds, errors[0], peer_seconds, errors[1]
