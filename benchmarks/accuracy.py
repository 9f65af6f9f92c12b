"""Accuracy of the default fit on simulated data, beside a fit told the labels and the peers."""

from collections.abc import Iterator, Sequence

import numpy as np

import unbraid
from benchmarks import peers
from benchmarks.measure import Line, print_table
from benchmarks.models import CURVES, GROUPS, VARYING, Curves, Groups, random_curves
from benchmarks.scoring import (
    WRONG,
    X_GRID,
    Y_GRID,
    best_order,
    curve_error,
    density_error,
    geometric_mean,
    told_error,
)

CURVE_ROWS, MIXTURE_ROWS = 2_000, 5_000

CURVE_METHOD = (
    f"{CURVE_ROWS:,} rows. The error is the worst curve's mean distance from the truth, over that "
    "of splines that are told each row's label and the noise density; geometric means, with K "
    f"given. A wrong fit has over {WRONG:g} times that error. Coverage is the share of x at which "
    "the 95% band holds the true curve. The right K is counted in fits with K left out."
)
CURVE_HEADINGS = (
    *("model", "samples", "error", "wrong fits", "coverage", "right K"),
    *("flexmix's error", "flexmix's wrong fits"),
)
MIXTURE_METHOD = (
    f"{MIXTURE_ROWS:,} rows. The error is the worst group's L1 distance from its true density; "
    "geometric means, with K given. Coverage is that of the weights' 95% intervals."
)
MIXTURE_HEADINGS = (
    *("model", "samples", "error", "coverage", "right K"),
    *("mclust's error", "GaussianMixture's error"),
)

Score = Sequence[float]


def run(quick: bool) -> None:
    seeds = range(1, 2 if quick else 7)
    print_table("Accuracy of curves", CURVE_METHOD, CURVE_HEADINGS, _curve_lines(seeds))
    print_table("Accuracy of mixtures", MIXTURE_METHOD, MIXTURE_HEADINGS, _mixture_lines(seeds))


def _curve_lines(seeds: range) -> Iterator[Line]:
    everything = []
    for name, model in (CURVES | {"varying weights and spread": VARYING}).items():
        everything += (scores := [_score_curves(model, seed) for seed in seeds])
        yield _curve_line(name, scores)
    scores = [_score_curves(random_curves(seed), seed) for seed in range(5 * len(seeds))]
    yield _curve_line("random, 2 to 4 curves", scores)
    yield _curve_line("**all**", everything + scores)


def _score_curves(model: Curves, seed: int) -> Score:
    rows, k = model.sample(CURVE_ROWS, seed), len(model.weights)
    fit, truth = unbraid.fit_regression(rows.x, rows.y, k), model.heights(X_GRID)
    order, error = best_order(fit.predict(X_GRID), truth)
    lower, upper = (edge[:, order] for edge in fit.band(X_GRID))
    yardstick = told_error(model, rows)
    return (
        error / yardstick,
        float(np.mean((lower <= truth) & (truth <= upper))),
        unbraid.fit_regression(rows.x, rows.y).n_components == k,
        curve_error(model, peers.flexmix(rows.x, rows.y, k)[1]) / yardstick,
    )


def _curve_line(name: str, scores: list[Score]) -> Line:
    ours, coverage, is_right, theirs = np.transpose(scores)
    return (
        *(name, str(len(scores)), f"{geometric_mean(ours):.2f}×", f"{np.mean(ours > WRONG):.0%}"),
        *(f"{coverage.mean():.1%}", f"{is_right.mean():.0%}"),
        *(f"{geometric_mean(theirs):.2f}×", f"{np.mean(theirs > WRONG):.0%}"),
    )


def _mixture_lines(seeds: range) -> Iterator[Line]:
    everything = []
    for name, model in GROUPS.items():
        everything += (scores := [_score_groups(model, seed) for seed in seeds])
        yield _mixture_line(name, scores)
    yield _mixture_line("**all**", everything)


def _score_groups(model: Groups, seed: int) -> Score:
    y, k = model.sample(MIXTURE_ROWS, seed), len(model.weights)
    fit = unbraid.fit_mixture(y, k)
    lower, upper = np.transpose(fit.weight_intervals)  # Both are heaviest first.
    return (
        density_error(model, fit.component_pdf(Y_GRID)),
        float(np.mean((lower <= model.weights) & (model.weights <= upper))),
        unbraid.fit_mixture(y).n_components == k,
        density_error(model, peers.mclust(y, k)[1]),
        density_error(model, peers.gaussian_mixture(y, k)[1]),
    )


def _mixture_line(name: str, scores: list[Score]) -> Line:
    ours, coverage, is_right, *theirs = np.transpose(scores)
    return (
        *(name, str(len(scores)), f"{geometric_mean(ours):.3f}"),
        *(f"{coverage.mean():.0%}", f"{is_right.mean():.0%}"),
        *(f"{geometric_mean(errors):.3f}" for errors in theirs),
    )
