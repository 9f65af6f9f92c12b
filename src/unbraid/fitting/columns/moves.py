"""Changes to the number of atoms. They only propose; the evidence judges."""

import numpy as np

from unbraid.arrays import Array
from unbraid.fitting import strays
from unbraid.fitting.columns.em import State
from unbraid.fitting.columns.evidence import Moments

_MERGED_SHARE = 0.2  # Of the atoms in one round, and half that once merging loses evidence.
_SPLIT_ROWS = 4  # Fewer cannot be split, or start an atom.
_CUTS = np.linspace(0.08, 0.92, 15)  # The quantiles at which a cut is tried.
_CUT_ROWS = 2000  # Enough to place a cut.
_SHARP = 0.38  # What a sharp cut through a Gaussian loses for each row on its lighter side.


def merged(state: State) -> State:
    """With those pairs of atoms merged that cost the evidence least."""
    totals, counts = state.moments.sums.copy(), state.problem.data.counts
    first, second = np.triu_indices(state.size, 1)
    alone = state.prior.log_marginals(state.moments)
    gains = state.prior.log_marginals(Moments(totals[first] + totals[second]))
    # The entropy of a row between two atoms is close to 2 (r₁ r₂)^¾.
    roots = np.sqrt(state.mass / counts)
    roots *= np.sqrt(roots)
    gains -= alone[first] + alone[second] + 2 * ((roots * counts) @ roots.T)[first, second]
    gains -= np.log(state.size / counts.sum())  # From the prior of the masses.
    is_free, is_kept = np.ones((2, state.size), dtype=bool)
    most = max(int(_MERGED_SHARE * state.size), 1)
    for pair in np.argsort(-gains)[: 3 * most]:
        if (~is_kept).sum() >= (most if gains[pair] > 0 else max(most // 2, 1)):
            break
        if is_free[a := first[pair]] and is_free[b := second[pair]]:
            totals[a] += totals[b]
            is_free[a] = is_free[b] = is_kept[b] = False
    return state.maximised(Moments(totals[is_kept]), state.stray_rows)


def split(state: State) -> State:
    """With the most promising atom cut in two, and any other whose cut should gain evidence."""
    y, atoms, likeliest = state.problem.data.y, state.model.atoms, state.mass.argmax(axis=0)
    sides, gains = np.zeros(state.mass.shape, dtype=bool), np.full(state.size, -np.inf)
    for j, (mean, covariance) in enumerate(zip(atoms.means, atoms.covariances, strict=True)):
        rows = np.flatnonzero((likeliest == j) & (state.mass[j] > 1e-6 * state.mass[j].max()))
        if len(rows) >= _SPLIT_ROWS:
            step = len(rows) // _CUT_ROWS + 1
            offsets, counts = y[rows[::step]] - mean, state.mass[j, rows[::step]] * step
            direction, place, gains[j] = _best_cut(offsets, counts, covariance)
            sides[j] = y @ direction > place + mean @ direction
    chosen = (gains > 0) | (gains == gains.max())
    mass = np.vstack([state.mass * ~(sides & chosen[:, None]), (state.mass * sides)[chosen]])
    return state.problem.start(mass, state.prior if state.size > 1 else None, state.stray_rows)


def with_background(state: State) -> State | None:
    """Without the atoms that are no denser than an even background, which gets their rows."""
    data, atoms, moments = state.problem.data, state.model.atoms, state.moments
    background = state.mass @ data.log_background / moments.rows
    is_faint = np.log(atoms.masses) + atoms.log_peaks < background
    stray_rows = state.stray_rows + moments.rows[is_faint].sum()
    if not is_faint.any() or stray_rows > 1.5 * strays.MOST * data.size:
        return None
    return state.maximised(Moments(moments.sums[~is_faint]), stray_rows)


def with_strays_atom(state: State) -> State | None:
    """With an atom for the strays, which among more rows may prove to be a small group."""
    is_stray = state.posterior.outlier_score > 0.5
    if is_stray.sum() < _SPLIT_ROWS:
        return None
    mass = np.vstack([state.mass, is_stray * state.problem.data.counts])
    return state.problem.start(mass, state.prior)


def _best_cut(offsets: Array, counts: Array, covariance: Array) -> tuple[Array, float, float]:
    """The cut whose sides a Gaussian each fits best: its direction, its place and its gain.

    It runs across a column, a long axis, or the axis of least or of most kurtosis.
    """
    variances, axes = np.linalg.eigh(covariance)
    whitener = axes / np.sqrt(variances)
    white = offsets @ whitener
    kurtosis = np.linalg.eigh((white.T * (counts * np.vecdot(white, white))) @ white)[1]
    directions = np.hstack([np.eye(len(axes)), axes[:, -3:], whitener @ kurtosis[:, [0, -1]]])
    along = (offsets @ directions).T
    order = np.argsort(along, axis=1)
    along, weights = np.take_along_axis(along, order, 1), counts[order]
    running = np.cumsum([weights, weights * along, weights * along**2], axis=2)
    places = np.unique((_CUTS * (len(counts) - 2)).astype(int))
    whole, below = running[..., -1:], running[..., places]
    prior = 2 * np.vecdot(directions.T @ covariance, directions.T)[:, None]  # Two rows' scatter.

    def log_likelihood(sums: Array) -> Array:
        scatter = np.maximum(sums[2] - sums[1] ** 2 / sums[0], 0) + prior
        return np.asarray(sums[0] * (np.log(sums[0]) - np.log(scatter / sums[0]) / 2))

    gains = log_likelihood(below) + log_likelihood(whole - below) - log_likelihood(whole)
    gains += _SHARP * np.minimum(below[0], whole[0] - below[0])
    best, cut = np.unravel_index(gains.argmax(), gains.shape)
    place = along[best, places[cut] : places[cut] + 2].mean()
    return directions[:, best], place, gains.max() - (len(axes) + 2) * np.log1p(counts.sum())
