"""The default fit with K given, beside its peers on the same rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

import unbraid
from benchmarks import peers
from benchmarks.measure import Line, at_least, duration, print_table, timed
from benchmarks.models import CURVES, GROUPS, Curves, Groups
from benchmarks.scoring import X_GRID, Y_GRID, curve_error, density_error, total_error
from unbraid.arrays import Array

Race = tuple[float, float, float, float]  # Our seconds and error, then the peer's.

METHOD = (
    "CPU time of the fit alone, without start-up or file reading, as geometric means over the "
    "models. flexmix is `stepFlexmix(y ~ bs(x, df = 12), k, nrep = 3)`; mclust is "
    "`Mclust(y, G = K:12)` merged by `clustCombi`; mixsqp has 100 atoms. The error of curves is "
    "the worst curve's mean distance from the truth. That of mixtures is the worst group's L1 "
    "distance; beside mixsqp, which finds no groups, it is the whole density's."
)
HEADINGS = (
    *("work", "models", "peer", "unbraid's time", "peer's time"),
    *("unbraid's error", "peer's error", "faster by", "target", "met"),
)


def run(quick: bool) -> None:
    print_table("Speed beside the peers", METHOD, HEADINGS, _lines(quick))


def _lines(quick: bool) -> Iterator[Line]:
    curves, groups = list(CURVES.values()), list(GROUPS.values())
    for rows, target in ((100, 1), (500, 1), (2_000, 2)):
        yield _line("curves", rows, "flexmix", target, [partial(_race_curves, m) for m in curves])
    if quick:
        curves, groups = curves[:1], groups[1:2]
    yield _line("curves", 20_000, "flexmix", 10, [partial(_race_curves, m) for m in curves])
    if not quick:  # flexmix takes minutes here, so one model stands for all.
        yield _line("curves", 10**6, "flexmix", 100, [partial(_race_curves, curves[0])])
    for rows, name, target, peer in (
        (5_000, "mclust", 20, peers.mclust),
        (100_000, "mixsqp", 100, peers.mixsqp),
        (10**6, "GaussianMixture", 10, peers.gaussian_mixture),
    ):
        yield _line("mixture", rows, name, target, [partial(_race_groups, peer, m) for m in groups])


def _line(
    work: str, rows: int, peer: str, target: float, races: Sequence[Callable[[int], Race]]
) -> Line:
    results = np.log([race(rows) for race in races])
    seconds, error, peer_seconds, peer_error = np.exp(results.mean(axis=0))
    return (
        *(f"{work}, {rows:,} rows", str(len(races)), peer),
        *(duration(seconds), duration(peer_seconds), f"{error:.3f}", f"{peer_error:.3f}"),
        *at_least(peer_seconds / seconds, target),
    )


def _race_curves(model: Curves, rows: int) -> Race:
    (x, y, _), k = model.sample(rows), len(model.weights)
    seconds, fit = timed(lambda: unbraid.fit_regression(x, y, k))
    peer_seconds, heights = peers.flexmix(x, y, k)
    errors = curve_error(model, fit.predict(X_GRID)), curve_error(model, heights)
    return seconds, errors[0], peer_seconds, errors[1]


def _race_groups(
    peer: Callable[[Array, int], tuple[float, Array]], model: Groups, rows: int
) -> Race:
    y, k = model.sample(rows), len(model.weights)
    seconds, fit = timed(lambda: unbraid.fit_mixture(y, k))
    peer_seconds, theirs = peer(y, k)
    ours = fit.component_pdf(Y_GRID)
    if peer is peers.mixsqp:
        errors = total_error(model, ours @ fit.weights), total_error(model, theirs[:, 0])
    else:
        errors = density_error(model, ours), density_error(model, theirs)
    return seconds, errors[0], peer_seconds, errors[1]
