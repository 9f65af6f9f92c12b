"""Penalised splines as Gaussian priors, with smoothness by marginal likelihood (REML).

A prior is given by its root R: coefficients = R a, with a standard normal. The first two columns
of R are a level and a slope; the rest are wiggles, which share one factor τ.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg.lapack import dposv

from unbraid.arrays import Array
from unbraid.core.regression.splines import Basis

_STRENGTHS = np.r_[1e-8, np.exp(np.arange(-2, 29, 0.55))]  # τ² × the top eigenvalue.
_LINE_BONUS = 1.0  # The log prior odds that favour no wiggles at all.


def prior_root(
    basis: Basis, level: float, slope: float, order: int = 2, local: Array | float = 1.0
) -> Array:
    """(size, size). Order 2 charges for curvature, as P-splines do; 3 and 4 for its changes.

    `local` scales the curvature to be expected at each site.
    """
    count = basis.size - 2
    waves = np.cos(np.pi * np.outer(np.arange(count) + 0.5, np.arange(count)) / count)
    waves[:, 0] /= np.sqrt(2)
    wiggles = basis.bends * local @ waves * (1 + (np.arange(count) / 2) ** 2) ** (1 - order / 2)
    return np.column_stack([np.full(basis.size, level), slope * (basis.sites - 0.5), wiggles])


@dataclass(frozen=True)
class Quadratic:
    """The log-likelihood of m functions near their coefficients c: target·c − c·gram·c / 2."""

    gram: Array  # (m, size, size)
    target: Array  # (m, size)

    def whitened(self, roots: Array) -> tuple[Array, Array]:
        gram = roots.mT @ self.gram @ roots
        diagonal = np.einsum("kii->ki", gram)
        diagonal += 1e-13 * diagonal.max(axis=1, keepdims=True)  # Definite despite rounding.
        return gram, (self.target[:, None] @ roots)[:, 0]


@dataclass(frozen=True)
class Tuning:
    """The log marginal likelihood of m functions at each trial τ²."""

    variances: Array  # (m, trials)
    evidence: Array  # (m, trials)

    @classmethod
    def of(cls, quadratic: Quadratic, roots: Array) -> Self:
        gram, target = quadratic.whitened(roots)
        line = gram[:, :2, :2] + np.eye(2)
        solved = np.linalg.solve(line, np.concatenate([gram[:, :2, 2:], target[:, :2, None]], 2))
        explained = gram[:, 2:, :2] @ solved
        spectrum, vectors = np.linalg.eigh(gram[:, 2:, 2:] - explained[..., :-1])
        signal = ((target[:, 2:] - explained[..., -1])[:, None] @ vectors) ** 2
        # With few distinct x the line explains everything, and the spectrum is rounding error.
        top = np.maximum(spectrum[:, -1:], 1e-6 * gram[:, 2, 2:3] + 1e-12)
        spectrum = np.maximum(spectrum, 1e-14 * top)
        variances = _STRENGTHS / top
        growth = 1 + variances[:, :, None] * spectrum[:, None]
        evidence = variances * (signal / growth).sum(axis=2) - np.log(growth).sum(axis=2)
        straight = (target[:, :2] * solved[..., -1]).sum(axis=1) - np.linalg.slogdet(line)[1]
        evidence[:, 0] += 2 * _LINE_BONUS
        return cls(variances, (evidence + straight[:, None]) / 2 - _LINE_BONUS)

    @property
    def best(self) -> Array:
        return np.asarray(self.evidence.max(axis=1))

    @property
    def upper(self) -> Array:
        """A τ² that the data allow, above the mode: bands from it allow for the doubt about τ."""
        odds = np.exp(self.evidence - self.best[:, None]).cumsum(axis=1)
        chosen = (odds >= 0.7 * odds[:, -1:]).argmax(axis=1)
        return np.asarray(np.maximum(self.variances[np.arange(len(chosen)), chosen], self.mode))

    @property
    def mode(self) -> Array:
        return np.take_along_axis(self.variances, self.evidence.argmax(axis=1)[:, None], 1)[:, 0]


def scaled(roots: Array, variances: Array) -> Array:
    """`roots` with τ² = `variances` on their wiggles."""
    factors = np.ones((len(variances), 1, roots.shape[-1]))
    factors[:, 0, 2:] = np.sqrt(variances)[:, None]
    return roots * factors


@dataclass(frozen=True)
class Smooth:
    """m functions of x on one basis."""

    coefficients: Array  # (m, size)
    shapes: Array  # (m, size, size) prior roots at τ = 1.
    variances: Array  # (m,) τ².
    quadratic: Quadratic | None = None  # What the coefficients were solved from.
    penalty: float = 0.0  # a·a / 2
    volumes: Array | None = None  # (m, size) logs of the prior's widths over the posterior's.
    frozen: bool = False  # Whether τ is final.

    @classmethod
    def flat(cls, root: Array, levels: Array) -> Self:
        count, size = len(levels), len(root)
        return cls(np.outer(levels, np.ones(size)), np.tile(root, (count, 1, 1)), np.zeros(count))

    @property
    def occam(self) -> float:
        """What Laplace's approximation takes from the log-likelihood for these functions."""
        return self.penalty + (0.0 if self.volumes is None else float(self.volumes.sum()))

    def occam_of_variation(self, relative: bool = False) -> float:
        """`occam` without the levels, which a constant has too; if only differences between the
        functions matter, also without one slope."""
        if self.volumes is None:
            return 0.0
        return float(self.occam - self.volumes[:, 0].sum() - relative * self.volumes[:, 1].max())

    @cached_property
    def roots(self) -> Array:
        return scaled(self.shapes, self.variances)

    def shifted(self, levels: Array) -> Self:
        return replace(self, coefficients=self.coefficients + levels[:, None])

    def fitted(self, quadratic: Quadratic, tune: bool) -> Self:
        """The posterior mode under `quadratic`, after choosing τ anew if `tune`."""
        tune = tune and not self.frozen
        variances = Tuning.of(quadratic, self.shapes).mode if tune else self.variances
        roots = scaled(self.shapes, variances)
        gram, target = quadratic.whitened(roots)
        solutions = [dposv(*pair) for pair in zip(gram + np.eye(len(gram[0])), target, strict=True)]
        white = np.array([solution[1] for solution in solutions])
        return replace(
            self,
            coefficients=(roots @ white[:, :, None])[:, :, 0],
            variances=variances,
            quadratic=quadratic,
            penalty=float(np.vdot(white, white)) / 2,
            volumes=np.log([solution[0].diagonal() for solution in solutions]),
        )

    @cached_property
    def freedom(self) -> Array:
        """(m,) effective degrees of freedom."""
        if self.quadratic is None:
            return np.zeros(len(self.coefficients))
        gram = self.quadratic.whitened(self.roots)[0]
        size = gram.shape[-1]
        return np.asarray(size - np.linalg.inv(gram + np.eye(size)).trace(axis1=1, axis2=2))
