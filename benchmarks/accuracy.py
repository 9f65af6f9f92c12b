"""Accuracy of the default fit on simulated data, beside a fit told the labels and the peers."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

import unbraid
from benchmarks import peers
from benchmarks.measure import Line, Lines, Run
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
    "the 95% band holds the true curve. The right K is counted in fits with K left out. "
    "flexmix has three starts and splines of 12 degrees of freedom. At its best, it has whichever "
    "of 8, 12 and 16 turns out best for each model, which only the truth can tell."
)
CURVE_HEADINGS = (
    *("model", "samples", "error", "wrong fits", "coverage", "right K"),
    *("flexmix's error", "flexmix at its best", "wrong fits at its best"),
)
MIXTURE_METHOD = (
    f"{MIXTURE_ROWS:,} rows. The error is the worst group's L1 distance from its true density; "
    "geometric means, with K given. Coverage is that of the weights' 95% intervals."
)
MIXTURE_HEADINGS = (
    *("model", "samples", "error", "coverage", "right K"),
    *("mclust's error", "GaussianMixture's error"),
)

_FREEDOMS = (12, 8, 16)  # Of flexmix's splines. The first is its fixed call's.

Score = Sequence[float]
Scores = Callable[[], list[Score]]


def report(run: Run) -> None:
    seeds = range(1, 2 if run.quick else 7)
    named = CURVES | {"varying weights and spread": VARYING}
    curves = {name: partial(_score_model, model, seeds) for name, model in named.items()}
    curves["random, 2 to 4 curves"] = partial(_score_random, 4 * len(seeds))
    groups = {name: partial(_score_groups, model, seeds) for name, model in GROUPS.items()}
    run.print_table("Accuracy of curves", CURVE_METHOD, CURVE_HEADINGS, _lines(curves, _curve_line))
    run.print_table(
        "Accuracy of mixtures", MIXTURE_METHOD, MIXTURE_HEADINGS, _lines(groups, _mixture_line)
    )


def _lines(models: dict[str, Scores], line: Callable[[list[Score]], Line]) -> Lines:
    kept = {name: cache(scores) for name, scores in models.items()}
    for name, scores in kept.items():
        yield name, lambda scores=scores: line(scores())
    yield "**all**", lambda: line([score for scores in kept.values() for score in scores()])


def _score_random(count: int) -> list[Score]:
    return [_score_model(random_curves(seed), [seed])[0] for seed in range(count)]


def _score_model(model: Curves, seeds: Sequence[int]) -> list[Score]:
    """Of flexmix's errors, each score keeps that of the fixed call and that of the best."""
    scores = np.array([_score_curves(model, seed) for seed in seeds])
    ours, theirs = np.hsplit(scores, [-len(_FREEDOMS)])
    best = np.log(theirs).mean(axis=0).argmin()
    return list(np.column_stack([ours, theirs[:, 0], theirs[:, best]]))


def _score_curves(model: Curves, seed: int) -> Score:
    rows, k = model.sample(CURVE_ROWS, seed), len(model.weights)
    fit, truth = unbraid.fit_regression(rows.x, rows.y, k), model.heights(X_GRID)
    order, error = best_order(fit.predict(X_GRID), truth)
    lower, upper = (edge[:, order] for edge in fit.band(X_GRID))
    yardstick = told_error(model, rows)
    theirs = [peers.flexmix(model, {"x": rows.x, "y": rows.y}, df, k)[1] for df in _FREEDOMS]
    return (
        error / yardstick,
        float(np.mean((lower <= truth) & (truth <= upper))),
        unbraid.fit_regression(rows.x, rows.y).n_components == k,
        *(curve_error(model, heights) / yardstick for heights in theirs),
    )


def _curve_line(scores: list[Score]) -> Line:
    ours, coverage, is_right, fixed, best = np.transpose(scores)
    return (
        *(str(len(scores)), f"{geometric_mean(ours):.2f}×", f"{np.mean(ours > WRONG):.0%}"),
        *(f"{coverage.mean():.1%}", f"{is_right.mean():.0%}", f"{geometric_mean(fixed):.2f}×"),
        *(f"{geometric_mean(best):.2f}×", f"{np.mean(best > WRONG):.0%}"),
    )


def _score_groups(model: Groups, seeds: range) -> list[Score]:
    return [_score_mixture(model, seed) for seed in seeds]


def _score_mixture(model: Groups, seed: int) -> Score:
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


def _mixture_line(scores: list[Score]) -> Line:
    ours, coverage, is_right, *theirs = np.transpose(scores)
    return (
        *(str(len(scores)), f"{geometric_mean(ours):.3f}"),
        *(f"{coverage.mean():.0%}", f"{is_right.mean():.0%}"),
        *(f"{geometric_mean(errors):.3f}" for errors in theirs),
    )
