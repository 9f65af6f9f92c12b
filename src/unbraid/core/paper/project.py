"""The projection (14) of a density estimate onto Gaussian mixtures, and the choice of its σ."""

import numpy as np
from scipy.optimize import linprog, nnls
from scipy.sparse import csr_array

from unbraid.arrays import Array
from unbraid.core.density import Histogram
from unbraid.core.paper.kernel import kernel_density, smoothed_gaussians
from unbraid.results.density import Density

_MOST_POINTS = 400
_CHARGE = 1.5  # Log-likelihood for each atom, when σ is chosen.


def project(
    histogram: Histogram, floor: float, sigma: float, bandwidth: float, bounds: tuple[float, float]
) -> Density:
    """Q̂ = φ_σ * Ĝ, the mixture with atoms within `bounds` that is nearest to p̂ in L1 (14).

    Departure: the atoms lie on a lattice, which makes (14) a linear programme.
    """
    y = lattice(histogram, min(sigma / 2, bandwidth), 3 * sigma + bandwidth)
    atoms = np.unique(np.clip(lattice(histogram, sigma / 2, sigma), *bounds))
    estimate = kernel_density(histogram, floor, y, bandwidth)
    masses = nearest_in_l1(smoothed_gaussians(y, atoms, sigma, bandwidth), estimate)
    return _mixture(atoms, masses, sigma)


def nearest_in_l1(columns: Array, target: Array) -> Array:
    """The w ≥ 0 with sum 1 that minimises ‖columns · w − target‖₁.

    Solves the smaller dual: maximise target · u + v, with columnsᵀ u + v ≤ 0 and |u| ≤ 1.
    """
    unit = max(columns.max(), target.max(), 1e-300)
    rows = np.c_[np.where(columns > 1e-7 * unit, columns / unit, 0).T, np.ones(columns.shape[1])]
    sizes = 1 + 1e-4 * np.sin(np.arange(len(target)))  # So that float error settles no tie.
    solution = linprog(
        -np.r_[target / unit, 1],
        A_ub=csr_array(rows),
        b_ub=np.zeros(len(rows)),
        bounds=[(-size, size) for size in sizes] + [(None, None)],
        options={"presolve": False},
    )
    return np.asarray(-solution.ineqlin.marginals)


def choose_sigma(histogram: Histogram, floor: float) -> float:
    """The σ whose projection has the best penalised likelihood. The paper takes σ as known.

    Each trial projects by weighted least squares, which is far quicker than (14).
    """
    y, counts, size = histogram.means, histogram.counts, histogram.size
    sd = np.sqrt(np.average((y - np.average(y, weights=counts)) ** 2, weights=counts))
    stray = 0.1 / (size * (np.ptp(y) + floor))  # A missed row costs this, not everything.
    scores: dict[float, float] = {}
    for sigma in np.unique(np.maximum(sd * 0.8 ** np.arange(60), floor))[::-1].tolist():
        points = lattice(histogram, sigma / 2, 2 * sigma)
        if scores and np.diff(points).min() > 0.75 * sigma:
            break
        rows = size * sigma * kernel_density(histogram, floor, points, sigma / 2)
        precision = 1 / np.sqrt(np.convolve(rows, [0.25, 0.5, 0.25], "same") + 1)
        columns = sigma * smoothed_gaussians(points, points, sigma, sigma / 2)
        masses = nnls(columns * precision[:, None], rows * precision, maxiter=50 * len(points))[0]
        trial = _mixture(points, masses, sigma)
        scores[sigma] = float(counts @ np.log(trial.pdf(y) + stray)) - _CHARGE * len(trial.atoms)
        if sigma < 0.2 * max(scores, key=scores.__getitem__):
            break
    return max(scores, key=scores.__getitem__)


def lattice(histogram: Histogram, step: float, reach: float) -> Array:
    """Evenly spaced points within `reach` of the rows; the step grows if they are too many."""
    origin = histogram.means[histogram.counts.argmax()]
    halves = np.sqrt(3 * histogram.variances) + reach
    step = max(step, 2 * halves.max() / _MOST_POINTS, 1e-12)
    while True:
        firsts = np.floor((histogram.means - halves - origin) / step + 1e-6)
        lasts = np.ceil((histogram.means + halves - origin) / step - 1e-6)
        spans = np.minimum(firsts[:, None] + np.arange((lasts - firsts).max() + 1), lasts[:, None])
        if len(multiples := np.unique(spans)) <= _MOST_POINTS:
            return np.asarray(origin + step * multiples)
        step *= 1.6


def _mixture(atoms: Array, masses: Array, sigma: float) -> Density:
    used = masses > 1e-9 * masses.sum()
    sigmas = np.full(used.sum(), sigma)
    return Density(atoms=atoms[used], masses=masses[used] / masses[used].sum(), sigmas=sigmas)
