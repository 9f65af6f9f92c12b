"""The M-step of the noise, and of the subjects' levels."""

from dataclasses import replace

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.shapes import Histogram, ShapeFit, grown, single
from unbraid.fitting.state import Problem, State
from unbraid.model.data import Data
from unbraid.model.model import Model
from unbraid.model.shape import Shape

_MOST_ABSORBED = 0.8  # The share of a noise's variance that its curves may be taken to absorb.
_FEW_ROWS = 20  # Below about this many, a component borrows a row's variance from the others.
_LEAST_SHARE = 0.003  # EM could not move a variance that starts at 0.
_STEPS = 4  # For a shape, in each round of EM.
_BLUR = 0.5  # The share of the curves' own error below which the noise shows no detail.


def refitted(state: State, afresh: bool = False) -> tuple[Model, float]:
    """The model with the noise of its present residuals, and that noise's Occam factor.

    Its pieces only move, unless it is grown `afresh`.
    """
    problem, model, posterior = state.problem, state.model, state.posterior
    rows, freedom = posterior.mass.sum(axis=1), np.zeros(model.count)
    if "curves" in state.solutions:
        freedom = freedom + state.solutions["curves"].freedom
    levels = np.zeros(model.count)
    if (subjects := posterior.subjects) is not None and model.subject_root.any():
        shares, means = subjects.probabilities, subjects.means
        if model.curves is None:  # EM is slow to move the levels' common part into the density.
            common = np.einsum("ku,kue->ke", shares, means) / (shares.sum(axis=1)[:, None] + 1e-9)
            levels, means = common @ model.subject_root[0], means - common[:, None]
        identity = np.eye(means.shape[2])
        taken = (shares[:, :, None, None] * (identity - subjects.covariances)).sum(axis=1)
        freedom = freedom + taken.trace(axis1=1, axis2=2)
        # MacKay's update: a a should sum to D, the freedom that it takes, less the curves' own.
        spare = taken.sum(axis=0) * max(1 - model.count / len(shares.T), 0.5) + 1e-12 * identity
        whitening, squares = _power(spare, -0.5), np.einsum("ku,kue,kuf->ef", shares, means, means)
        root = model.subject_root @ _power(whitening @ squares @ whitening, 0.5)
        model = replace(
            model, subject_root=_power(root @ root.T + problem.floor**2 * identity, 0.5)
        )
    is_plain = problem.data.events is None and all(shape.is_gaussian for shape in model.noises)
    if is_plain and model.curves is not None and not afresh:
        # EM for a scale: σ² ← σ² (1 + mean ∂ log q / ∂ log σ).
        (means, sds), stretch = model.noise_moments[:, :, 0], posterior.kernel.stretch[:, 0]
        squares = sds**2 * (rows + np.einsum("kn,kn->k", posterior.mass, stretch))
        sds = pooled_sds(squares, rows, freedom, len(model.noises))
        shapes, occam = gaussians(problem, sds, means, rows)
        return replace(model, noises=shapes), occam
    centres, spread = (
        np.broadcast_to(a, posterior.mass.shape) for a in (posterior.centres, posterior.spread)
    )
    shared, fits = len(model.noises) == 1, []
    for k, shape in enumerate(model.noises):
        own = slice(None) if shared else slice(k, k + 1)
        if (size := rows[own].sum()) < 1:
            fits.append((shape, 0.0))
            continue
        # The curves have absorbed part of the noise, and their error blurs its finest detail.
        absorbed = min(freedom[own].sum() / size, _MOST_ABSORBED)
        scale = spread[own] * np.sqrt(1 - absorbed)
        cells = problem.family.residuals(problem.data, centres[own], scale, posterior.mass[own])
        histogram = Histogram(problem.family, cells)
        if afresh:
            sd = np.diff(histogram.quantile(np.array([0.16, 0.84])))[0] / 2
            fit = grown(single(histogram, max(problem.floor, _BLUR * sd * np.sqrt(absorbed))))
        else:
            fit = ShapeFit(histogram, shape).climbed(_STEPS)
        occam = fit.occam + (np.log(size) / 2 if model.curves is None else 0)
        fits.append((fit.shape.shifted(levels[k]), occam))
    return replace(model, noises=tuple(shape for shape, _ in fits)), sum(o for _, o in fits)


def gaussians(
    problem: Problem, sds: Array, means: Array, rows: Array
) -> tuple[tuple[Shape, ...], float]:
    """Gaussian noises for components with these `rows`, and their Occam factor."""
    pairs = zip(sds, means, strict=False)
    shapes = tuple(Shape.gaussian(sd, problem.floor, mean) for sd, mean in pairs)
    sizes = rows if len(shapes) > 1 else rows.sum()
    return shapes, float(np.sum(np.log(sizes + 1) / 2 + 1))


def pooled_sds(squares: Array, rows: Array, freedom: Array, count: int) -> Array:
    """REML's, for each component or for all at once, as `count` says."""
    spare = np.maximum(rows - freedom, (1 - _MOST_ABSORBED) * rows)
    pooled = max(squares.sum(), 0) / (spare.sum() + 1e-9)
    borrowed = 1 / (1 + (spare / _FEW_ROWS) ** 2)
    own = (np.maximum(squares, 0) + borrowed * pooled) / (spare + borrowed)
    return np.sqrt(own if count > 1 else [pooled])


def rough_sd(problem: Problem, membership: Array) -> float:
    """Of the noise before there are curves, from the steps between a component's rows."""
    labels, y = membership.argmax(axis=0), problem.data.y
    order = np.argsort(labels, kind="stable")
    steps = np.abs(np.diff(y[order[membership.max(axis=0)[order] > 0.5 / len(membership)]]))
    # A median step is 0.95 σ. Exact repeats would make it 0, so a share of the mean is added.
    return max(float(np.median(steps) + np.mean(steps) / 10) if len(steps) else 1.0, problem.floor)


def between_share(data: Data, residuals: Array) -> float:
    """Of the residuals' variance, that a subject's rows have in common: a start for EM."""
    sizes, sums, squares = data.by_subject(data.counts * residuals ** np.arange(3)[:, None])
    products, pairs = np.sum((sums**2 - squares) / sizes), np.sum(sizes - 1)
    share = products / (pairs * squares.sum() / sizes.sum() + 1e-300)
    return float(np.clip(share, _LEAST_SHARE, 1 - _LEAST_SHARE))


def _power(matrix: Array, exponent: float) -> Array:
    spectrum, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(spectrum, 1e-300) ** exponent @ vectors.T)
