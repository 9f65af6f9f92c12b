"""The projection (14) of a density estimate onto Gaussian mixtures, and the choice of its σ."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import linprog, nnls
from scipy.sparse import csr_array

from unbraid.arrays import Array
from unbraid.paper.kernel import NEGLIGIBLE, Histogram, gaussian_shares

REACH = 3  # In σ: an atom has 99.7% of its rows within this.
_FEW_ROWS = 1000  # Up to here h = σ: a narrower box would hold too few rows for the L1 norm.
_BANDWIDTH_RATE = -0.2  # The usual one for a kernel estimate of a density.
_POINTS = 40  # A lattice has at most this × log n: L_n → ∞, yet (14) stays quick.
_SMALLEST_ENTRY = 1e-7  # Of the largest: the solver's tolerance, so less may as well be 0.
_TIE_BREAK = 1e-4  # Points count unequally by this much, so that (14) has one minimiser.
_FINEST = 0.1  # The least σ, in cells: fine enough to follow a point mass, which fills one.
_RUNG = 0.8  # The ratio of one trial σ to the one before.
_PATIENCE = 4  # Rungs without a gain that end the ladder: σ has then more than halved.
_LEVELS = np.linspace(0.002, 0.998, 250)  # Edges by width and by rows: they show gaps and peaks.
_ATOM_CHARGE = 1.5  # Log-likelihood: AIC's 1 for an atom's mass, and half that for its place.


@dataclass(frozen=True)
class Measure:
    """A mixing measure G. Its density is φ_σ * G."""

    atoms: Array
    masses: Array  # They sum to 1.

    @classmethod
    def of(cls, atoms: Array, masses: Array) -> Self:
        used = masses > NEGLIGIBLE * masses.sum()
        return cls(atoms[used], masses[used] / masses[used].sum())


def default_bandwidth(rows: Histogram, sigma: float) -> float:
    """h = σ (n / 1000)^−0.2, so that h → 0 and n·h → ∞ (Lemma B.6); but a lattice must fit."""
    wanted = sigma * max(rows.size / _FEW_ROWS, 1) ** _BANDWIDTH_RATE
    return float(np.diff(lattice(rows, wanted, REACH * sigma)).min())


def project(
    rows: Histogram, sigma: float, bandwidth: float, bounds: tuple[float, float]
) -> Measure:
    """Ĝ = argmin ‖φ_σ * G − p̂‖₁ over the measures G within `bounds` (14).

    Departure: the atoms lie on a lattice, which makes (14) a linear programme. Its step is half
    the default h, so that L_n → ∞.
    """
    y = lattice(rows, bandwidth, REACH * sigma + bandwidth)
    atoms = np.unique(lattice(rows, default_bandwidth(rows, sigma) / 2, sigma).clip(*bounds))
    masses = nearest_in_l1(gaussian_shares(y, atoms, sigma, bandwidth), rows.shares(y, bandwidth))
    return Measure.of(atoms, masses)


def nearest_in_l1(parts: Array, target: Array) -> Array:
    """The w ≥ 0 with sum 1 that minimises ‖w · parts − target‖₁.

    Solves the smaller dual: maximise target · u + v, with parts · u + v ≤ 0 and |u| ≤ 1.
    """
    unit = max(parts.max(), target.max()) or 1.0
    entries = np.where(parts > _SMALLEST_ENTRY * unit, parts / unit, 0)
    limits = np.r_[1 + _TIE_BREAK * np.sin(np.arange(len(target))), np.inf]
    solution = linprog(
        -np.r_[target / unit, 1],
        A_ub=csr_array(np.c_[entries, np.ones(len(parts))]),
        b_ub=np.zeros(len(parts)),
        bounds=np.c_[-limits, limits],
        options={"presolve": False},
    )
    return np.asarray(-solution.ineqlin.marginals)


def choose_sigma(rows: Histogram) -> float:
    """The σ whose projection has the best penalised likelihood. The paper takes σ as known.

    Each trial projects by least squares, which is far quicker than (14).
    """
    axis, quantiles = rows.axis, rows.quantiles(_LEVELS)[0]
    edges = np.unique(np.r_[quantiles, axis.low + axis.span * np.r_[0, _LEVELS, 1]])
    counts, halves = np.diff(rows.below(edges)), np.diff(edges) / 2
    sigma, least = float(quantiles.std()), max(axis.resolution / 2, axis.step * _FINEST)
    scores: dict[float, float] = {}
    while least not in scores:
        sigma = max(sigma, least)
        points = lattice(rows, sigma / 2, 2 * sigma)
        parts = gaussian_shares(points, points, sigma, sigma / 2)
        masses = nnls(parts.T, rows.shares(points, sigma / 2), maxiter=len(points) ** 2)[0]
        trial = Measure.of(points, masses)
        expected = trial.masses @ gaussian_shares(edges[1:] - halves, trial.atoms, sigma, halves)
        log_likelihood = float(counts @ np.log(expected + NEGLIGIBLE))
        scores[sigma] = log_likelihood - _ATOM_CHARGE * len(trial.atoms)
        idle = len(scores) - 1 - np.argmax(list(scores.values()))
        if idle == _PATIENCE or len(points) > len(_LEVELS):  # The edges can judge no finer σ.
            break
        sigma *= _RUNG
    return max(scores, key=scores.__getitem__)


def lattice(rows: Histogram, step: float, reach: float) -> Array:
    """Evenly spaced points within `reach` of the rows; the step grows if they are too many."""
    most = _POINTS * np.log1p(rows.size)
    step = max(step, rows.axis.step * _FINEST / 2, reach / most)
    reach = max(reach, step)
    multiples = np.arange(-round(reach / step), round((rows.axis.span + reach) / step) + 1)
    points = rows.axis.low + step * multiples
    points = points[rows.shares(points, reach) > NEGLIGIBLE]
    return points if len(points) <= most else lattice(rows, step / _RUNG, reach)
