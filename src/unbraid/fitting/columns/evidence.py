"""The prior of the atoms, their M-step and their evidence, all from their sufficient statistics.

    M ~ Poisson(1)      masses ~ Dirichlet(1)      μ_j ~ t₄(the rows' mean, their covariance)
    Σ_j⁻¹ ~ Wishart(ν, (ν Ψ)⁻¹)      Ψ⁻¹ ~ Wishart(ν₀, (ν₀ c diag Ψ)⁻¹)

The evidence chooses Ψ, ν, ν₀ and c. A large ν gives all atoms one covariance, and a large ν₀ makes
it diagonal, so that few rows get a plain model with no list of structures to search. A small c
spares the thin directions of columns that correlate strongly, in which groups often differ.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from unbraid.arrays import Array
from unbraid.model.gaussians import Gaussians
from unbraid.model.shape import LOG_ROOT_TAU

_EQUAL = 1e6  # A ν that leaves the atoms no covariance of their own.
_TAILS = 4  # Of Student's t for the means, under which a small far group stays possible.
_STRENGTHS = 2.0 ** np.arange(1, 11)  # Of ν − d + 1: from next to no prior, to as good as equal.
_FRACTIONS = 2.0 ** -np.r_[0:2:0.25, 2:20]  # Of c: finely near 1, where ν₀ may be large.


@dataclass(frozen=True)
class Moments:
    """Of the rows of each of M atoms."""

    sums: Array  # (M, d + 1, d + 1) Σ z zᵀ, with z = (1, y).

    @cached_property
    def rows(self) -> Array:
        return self.sums[:, 0, 0]

    @cached_property
    def freedom(self) -> Array:
        """The mean takes one row."""
        return np.maximum(self.rows - 1, 1e-3)

    @cached_property
    def means(self) -> Array:
        return self.sums[:, 0, 1:] / self.rows[:, None]

    @cached_property
    def scatters(self) -> Array:
        return self.sums[:, 1:, 1:] - self.sums[:, 1:, :1] * self.means[:, None]


@dataclass(frozen=True)
class Prior:
    mean: Array
    spread: Array  # The covariance of the atoms' means.
    typical: Array  # Ψ
    strength: float  # ν
    log_occam: float = 0.0  # What choosing Ψ takes from the evidence.
    diagonal_share: float = 0.0  # How far Ψ was shrunk.

    @classmethod
    def of(cls, moments: Moments) -> Self:
        """The one under which all atoms have the pooled covariance."""
        whole = Moments(moments.sums.sum(axis=0, keepdims=True))
        spread = _towards_diagonal(whole.scatters[0] / whole.rows[0], whole.rows[0]).covariance
        rows = moments.freedom.sum()
        pooled = _towards_diagonal(moments.scatters.sum(axis=0) / rows, rows).covariance
        return cls(whole.means[0], spread, pooled, _EQUAL)

    def updated(self, moments: Moments) -> Self:
        """With the best ν, and a step towards the best Ψ.

        Where Ψ = I, its score is A − B, with A = Σ ν S_j (ν + S_j)⁻¹ and B = Σ ν n_j (ν + S_j)⁻¹
        for scatters S_j. The step is to B^−½ A B^−½.
        """
        width, freedom = len(self.mean), moments.freedom
        root = np.linalg.cholesky(self.typical)
        whitener = np.linalg.inv(root)
        values, vectors = np.linalg.eigh(whitener @ moments.scatters @ whitener.T)
        values, trials = np.maximum(values, 0), (_STRENGTHS + width - 1)[:, None]
        volumes = np.log1p(values / trials[..., None]).sum(axis=2)
        gains = _log_marginal(trials, freedom, volumes, width).sum(axis=1)
        strength = float(trials[gains.argmax() if len(values) > 1 else -1, 0])
        shares = strength / (strength + values)
        a, b = (
            (vectors * (shares * part)[:, None] @ vectors.mT).sum(axis=0)
            for part in (values, freedom[:, None])
        )
        sizes, axes = np.linalg.eigh(b)
        step = root @ (axes / np.sqrt(sizes)) @ axes.T
        rows = np.sum(strength * freedom / (strength + freedom))  # That Ψ is known from.
        if len(values) == 1:
            rows = freedom[0]
        typical, log_occam, share = _towards_diagonal(step @ a @ step.T, rows)
        return type(self)(self.mean, self.spread, typical, strength, log_occam, share)

    def atoms(self, moments: Moments) -> Gaussians:
        """Σ_j = (ν Ψ + S_j) / (ν + n_j − 1)"""
        scatters = self.strength * self.typical + moments.scatters
        covariances = scatters / (self.strength + moments.freedom)[:, None, None]
        return Gaussians(moments.rows / moments.rows.sum(), moments.means, covariances)

    def effective_parameters(self, moments: Moments) -> float:
        """A covariance counts as far as it is the atom's own, and Ψ as far as they lean on it."""
        width, own = len(self.mean), moments.freedom / (moments.freedom + self.strength)
        entries = width * (width + 1) / 2
        typical = entries - self.diagonal_share * (entries - width)
        covariances = own.sum() * entries + (1 - own @ own / own.sum()) * typical
        return float(len(own) * (width + 1) - 1 + covariances)

    def log_marginals(self, moments: Moments) -> Array:
        """(M,) of each atom's rows, with its mass, mean and covariance integrated out."""
        width, freedom = len(self.mean), moments.freedom
        of_typical = np.linalg.slogdet(self.typical)[1]
        volumes = np.linalg.slogdet(self.typical + moments.scatters / self.strength)[1] - of_typical
        of_scatter = _log_marginal(self.strength, freedom, volumes, width)
        of_scatter -= freedom * (of_typical / 2 + width * LOG_ROOT_TAU)
        offsets = moments.means - self.mean
        distances = np.vecdot(offsets @ np.linalg.inv(self.spread), offsets)
        of_mean = -(width + _TAILS) / 2 * np.log1p(distances / _TAILS) - width * LOG_ROOT_TAU
        of_mean -= (np.linalg.slogdet(self.spread)[1] + width * np.log(freedom + 1)) / 2
        return np.asarray(of_scatter + of_mean + gammaln(moments.rows + 1))

    def log_evidence(self, moments: Moments) -> float:
        """Of the rows and their atoms together. The M! ways to number them cancel M's prior."""
        count, rows = len(moments.rows), moments.rows.sum()
        of_masses = gammaln(count) - gammaln(rows + count)
        return float(self.log_marginals(moments).sum() + of_masses + self.log_occam)


def _log_marginal(
    strength: Array | float, rows: Array | float, volumes: Array, width: int
) -> Array:
    """Of n Gaussian rows under the Wishart prior with Ψ = I, but for the powers of 2π:

    log Γ_d((ν + n) / 2) − log Γ_d(ν / 2) − (n d / 2) log(ν / 2) − ((ν + n) / 2) log |I + S / ν|
    """
    halves = np.arange(width) / 2
    after, before = (np.asarray(v)[..., None] / 2 - halves for v in (strength + rows, strength))
    gammas = gammaln(after).sum(axis=-1) - gammaln(before).sum(axis=-1)
    return np.asarray(
        gammas - (rows * width * np.log(strength / 2) + (strength + rows) * volumes) / 2
    )


class _Shrunk(NamedTuple):
    covariance: Array
    log_occam: float
    share: float  # Of the diagonal.


def _towards_diagonal(covariance: Array, rows: float) -> _Shrunk:
    """A covariance of so many rows, shrunk with the best ν₀ and c."""
    variances, width = covariance.diagonal(), len(covariance)
    values = np.linalg.eigvalsh(covariance / np.sqrt(np.outer(variances, variances))).clip(0)
    trials = _STRENGTHS + width - 1
    volumes = np.log1p(rows * values / (_FRACTIONS[:, None] * trials)[..., None]).sum(axis=2)
    marginals = _log_marginal(trials, rows, volumes, width)
    marginals -= rows * width / 2 * np.log(_FRACTIONS)[:, None]
    fraction, strength = divmod(marginals.argmax(), len(trials))
    share = 1 / (1 + rows / trials[strength])
    ridge = share * _FRACTIONS[fraction]
    shrunk = ridge + (1 - share) * values
    at_mode = -rows / 2 * np.sum(np.log(shrunk) + values / shrunk)
    # The diagonal is fitted too, to within about 1 / √rows of a range of 1 in logs.
    log_occam = marginals.max() - at_mode - width / 2 * np.log1p(rows / 2)
    return _Shrunk(ridge * np.diag(variances) + (1 - share) * covariance, float(log_occam), share)
