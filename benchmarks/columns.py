"""Groups in several columns, beside scikit-learn's GaussianMixture and HDBSCAN."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import unbraid
from benchmarks.measure import Line, Run, duration, timed
from unbraid.arrays import Array, Indices

Draw = Callable[[np.random.Generator, int], tuple[Array, Indices]]
_ROWS, _GROUPS = 1000, 4


def ellipses(rng: np.random.Generator, n: int, width: int = 5) -> tuple[Array, Indices]:
    z = rng.integers(_GROUPS, size=n)
    y = rng.normal(size=(n, width)) @ (
        np.eye(width) + rng.normal(0, 0.4 / width**0.5, (width,) * 2)
    )
    y += rng.normal(0, 6 / width**0.5, (_GROUPS, width))[z]
    return y, z


def skewed(rng: np.random.Generator, n: int) -> tuple[Array, Indices]:
    y, z = ellipses(rng, n)
    return np.exp(y / 2), z


def rings(rng: np.random.Generator, n: int) -> tuple[Array, Indices]:
    z, angle = rng.integers(3, size=n), rng.uniform(0, 2 * np.pi, n)
    return (1 + z + rng.normal(0, 0.08, n))[:, None] * np.c_[np.cos(angle), np.sin(angle)], z


def spirals(rng: np.random.Generator, n: int) -> tuple[Array, Indices]:
    z, turn = rng.integers(2, size=n), 2 + 8 * np.sqrt(rng.random(n))
    arms = turn[:, None] * np.c_[np.cos(turn + np.pi * z), np.sin(turn + np.pi * z)]
    return arms + rng.normal(0, 0.25, (n, 2)), z


def report(run: Run) -> None:
    draws, samples = (ellipses, skewed, rings, spirals), 2 if run.quick else 10
    run.print_table(
        "Several columns: accuracy",
        f"The mean adjusted Rand index over samples of {_ROWS:,} rows. GaussianMixture is given K; "
        "HDBSCAN's least cluster has 15 rows.",
        ("groups", "K given", "K left out", "GaussianMixture", "HDBSCAN"),
        ((draw.__name__, partial(_accuracy, draw, samples)) for draw in draws),
    )
    sizes = [(5000, 5)] if run.quick else [(5000, 5), (5000, 50), (10**6, 5)]
    run.print_table(
        "Several columns: speed",
        f"CPU time for {_GROUPS} ellipses. Only GaussianMixture is given K.",
        ("work", "unbraid", "GaussianMixture"),
        ((f"{width} columns, {n:,} rows", partial(_speed, n, width)) for n, width in sizes),
    )


def _accuracy(draw: Draw, samples: int) -> Line:
    scores = []
    for seed in range(samples):
        y, z = draw(np.random.default_rng(seed), _ROWS)
        count = int(z.max()) + 1
        found = [unbraid.fit_mixture(y, k).predict_labels(y) for k in (count, None)]
        found.append(GaussianMixture(count, random_state=0).fit_predict(y))
        found.append(HDBSCAN(15, copy=True).fit_predict(y))
        scores.append([adjusted_rand_score(z, labels) for labels in found])
    return [f"{score:.2f}" for score in np.mean(scores, axis=0)]


def _speed(n: int, width: int) -> Line:
    y = ellipses(np.random.default_rng(0), n, width)[0]
    fits = unbraid.fit_mixture, GaussianMixture(_GROUPS, random_state=0).fit
    return [duration(timed(partial(fit, y))[0]) for fit in fits]
