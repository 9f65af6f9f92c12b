"""The M-step of the noise, and of the subjects' levels."""

from dataclasses import dataclass, replace

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting.shapes import Histogram, ShapeFit, grown, single
from unbraid.fitting.state import Problem, State
from unbraid.model.data import Data
from unbraid.model.families import Family
from unbraid.model.model import Model, Posterior
from unbraid.model.shape import Shape

_MOST_ABSORBED = 0.8  # The share of a noise's variance that its curves may be taken to absorb.
_BORROWED = 1.0  # The rows' worth by which a component's log variance leans to the others'.
_LEAST_SHARE = 0.003  # EM could not move a variance that starts at 0.
_GROWTH = (0.05, 20.0)  # The least and the most by which a step multiplies the σ² of counts.
_WIDEST = 1.0  # Their σ, in standard units.
_STEPS = 2  # For a shape, in each round of EM.


@dataclass(frozen=True)
class Residuals:
    """What the rows say of one noise."""

    cells: Data
    level: float  # What the subjects of a group have in common. EM is slow to move it.


def refitted(state: State, afresh: bool = False) -> tuple[Model, float]:
    """The model with the noise of its present residuals, and that noise's Occam factor.

    Its pieces only move, unless it is grown `afresh`.
    """
    problem, posterior, model = state.problem, state.posterior, _with_subject_root(state)
    if problem.tilt:  # A draw's noise is fitted to all the rows.
        return model, state.noise_occam
    if afresh or model.curves is None or not all(shape.is_gaussian for shape in model.noises):
        return fitted(problem, model, residuals(state), afresh)
    (means, sds), stretch = model.noise_moments[:, :, 0], posterior.kernel.stretch[:, 0]
    rows, pulls = posterior.mass.sum(axis=1), np.einsum("kn,kn->k", posterior.mass, stretch)
    if problem.data.events is None:  # EM for a scale: σ² ← σ² (1 + mean ∂ log q / ∂ log σ).
        sds = pooled_sds(sds**2 * (rows + pulls), rows, _freedom(state), len(model.noises))
    else:  # Counting hides most of σ, where EM would crawl: a step of scoring for σ².
        sums = np.array([pulls, np.einsum("kn,kn->k", posterior.mass, stretch**2)])
        pull, information = sums if len(sds) > 1 else sums.sum(axis=1, keepdims=True)
        sds = sds * np.sqrt(np.clip(1 + 2 * pull / (information + 1e-300), *_GROWTH))
        sds = np.minimum(sds, _WIDEST)
    shapes, occam = gaussians(problem, sds, means, rows)
    return replace(model, noises=shapes), occam


def residuals(state: State) -> list[Residuals | None]:
    """For each noise, unless it has no rows."""
    model, posterior, data = state.model, state.posterior, state.problem.data
    centres, spread, mass = np.broadcast_arrays(posterior.centres, posterior.spread, posterior.mass)
    freedom, levels = _freedom(state), _common_effects(posterior) @ model.subject_root[0]

    def of_noise(k: int) -> Residuals | None:
        own = slice(None) if len(model.noises) == 1 else slice(k, k + 1)
        if (size := mass[own].sum()) < 1:
            return None
        # The share of the variance that curves and subjects' levels have taken is given back.
        absorbed = min(freedom[own].sum() / size, _MOST_ABSORBED)
        scale = spread[own] * (np.sqrt(1 - absorbed) if data.events is None else 1)
        pivots = centres[own] + (spread[own] - scale) * model.noise_moments[0, k]
        return Residuals(model.family.residuals(data, pivots, scale, mass[own]), levels[k])

    return [of_noise(k) for k in range(len(model.noises))]


def pooled(family: Family, parts: list[Residuals]) -> Residuals | None:
    """Those of several blocks of rows, as one."""
    if not parts:
        return None
    cells, sizes = Data.joined([part.cells for part in parts]), [p.cells.size for p in parts]
    level = float(np.average([part.level for part in parts], weights=sizes))
    cells = family.residuals(cells, np.zeros((1, len(cells))), np.ones(1), cells.counts[None])
    return Residuals(cells, level)


def fitted(
    problem: Problem, model: Model, found: list[Residuals | None], afresh: bool
) -> tuple[Model, float]:
    shapes, occam = list(model.noises), 0.0
    for k, own in enumerate(found):
        if own is None:
            continue
        histogram = Histogram(problem.family, own.cells)
        if afresh:
            fit = grown(single(histogram, problem.floor))
        else:
            fit = ShapeFit(histogram, shapes[k]).climbed(_STEPS)
        occam += fit.occam + (np.log(own.cells.size) / 2 if model.curves is None else 0)
        shapes[k] = fit.shape.shifted(own.level)
    return replace(model, noises=tuple(shapes)), occam


def _with_subject_root(state: State) -> Model:
    """MacKay's update: a a should sum to D, the freedom that it takes, less the curves' own."""
    model, subjects = state.model, state.posterior.subjects
    if subjects is None:
        return model
    shares, means = subjects.mass, subjects.means - _common_effects(state.posterior)[:, None]
    identity = np.eye(means.shape[2])
    spare = subjects.taken.sum(axis=0) * max(1 - model.count / shares.sum(), 0.5)
    whitening = _power(spare + 1e-12 * identity, -0.5)
    squares = np.einsum("ku,kue,kuf->ef", shares, means, means)
    root = model.subject_root @ _power(whitening @ squares @ whitening, 0.5)
    root = _power(root @ root.T + state.problem.floor**2 * identity, 0.5)
    return replace(model, subject_root=root)


def _common_effects(posterior: Posterior) -> Array:
    """(K, effects) the mean a of each group's subjects, where no curve can take it up."""
    model, subjects = posterior.model, posterior.subjects
    if subjects is None or model.curves is not None:
        return np.zeros((model.count, len(model.subject_root)))
    sums = np.einsum("ku,kue->ke", subjects.mass, subjects.means)
    return np.asarray(sums / (subjects.mass.sum(axis=1)[:, None] + 1e-9))


def _freedom(state: State) -> Array:
    """(K,) that curves and subjects' levels take from each component's rows."""
    freedom = np.zeros(state.count)
    if "curves" in state.solutions:
        freedom += state.solutions["curves"].freedom
    if (subjects := state.posterior.subjects) is not None:
        freedom += subjects.taken.trace(axis1=1, axis2=2)
    return freedom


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
    common = max(squares.sum(), 0) / (spare.sum() + 1e-9)
    own = common * (np.maximum(squares, 0) / (common * spare + 1e-300)) ** (
        spare / (spare + _BORROWED)
    )
    return np.sqrt(own if count > 1 else [common])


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
