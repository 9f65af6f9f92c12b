"""The one penalised solve, and the choice of each prior by its evidence (REML).

Near coefficients c the log likelihood is t·c − c·G·c / 2. Under the prior c = R a, a ~ N(0, I):

    mode          a = (I + RᵀGR)⁻¹ Rᵀt
    Occam factor  a·a / 2 + log |I + RᵀGR| / 2,  which the log evidence takes from the likelihood
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from unbraid.arrays import Array, Indices, Mask
from unbraid.model.terms import Level, Spline, Term, Terms, blocks

# Trial values of τ² times the largest eigenvalue: a straight line, then steps of 50% in τ.
_STRENGTHS = np.r_[0, np.exp(np.arange(-2, 29, 0.8))]
_LOOSE = 30.0  # A τ that lets a spline make a few full waves.
_WIGGLE_ODDS = 1.0  # The log prior odds against a term that the data may leave out.
_CORNER_ODDS = 2.0  # The same against a corner, wherever it may lie.
_CORNER_SD = 4.0  # Of the change of slope at a corner, in standard units.
_BESIDE = np.full(5, 0.25)  # The share of that which a site beside it may take.
_JITTER = 1e-13  # Relative to the diagonal: keeps a matrix definite despite rounding.


@dataclass(frozen=True)
class Quadratic:
    """The log likelihood of m functions' coefficients."""

    gram: Array  # G (m, p, p)
    target: Array  # t (m, p)

    @classmethod
    def around(cls, coefficients: Array, gram: Array, gradient: Array) -> Self:
        return cls(gram, gradient + (gram @ coefficients[:, :, None])[:, :, 0])

    def tilted(self, gradient: Array | float) -> Self:
        return type(self)(self.gram, self.target + gradient)


@dataclass(frozen=True)
class Prior:
    """Of m functions' coefficients."""

    terms: Terms
    root: Array  # R (m, p, p + terms): each term has a spare column, for a corner.
    cost: Array  # (terms, m) minus the log prior probability of the roots that were chosen.
    shared: Mask  # (p + terms,) the columns of R along which all m functions move as one.

    @classmethod
    def chosen(
        cls, terms: Terms, quadratic: Quadratic, orders: tuple[int, ...], corners: bool = False
    ) -> Self:
        """Tuned from a loose start, lest one term be bent to the part of another."""
        return cls.fixed(terms, len(quadratic.gram), _LOOSE).tuned(quadratic, orders, corners)

    @classmethod
    def fixed(cls, terms: Terms, count: int, bend: float = 0.0) -> Self:
        """With every term, and the factor τ = `bend` for the splines."""
        size = blocks(terms)[-1].stop
        root = np.zeros((count, size, size + len(terms)))
        for term, block in zip(terms, blocks(terms), strict=True):
            sd = bend if isinstance(term, Spline) else term.sd or 1.0
            root[:, block, block] = sd * term.root(2)
        return cls(terms, root, np.zeros((len(terms), count)), np.zeros(root.shape[2], dtype=bool))

    def tuned(
        self,
        quadratic: Quadratic,
        orders: tuple[int, ...],
        corners: bool = False,
        sharing: Mapping[int, float] | None = None,
    ) -> Self:
        """With each term's order, τ and corner chosen in turn, given the other terms' priors.

        `sharing` holds, for the covariates whose effect may be common to all m functions, the log
        prior odds that it is.
        """
        root, cost, shared = self.root.copy(), self.cost.copy(), np.zeros_like(self.shared)
        # A line is judged after its spline, which could imitate it while it is loose.
        for index, block in reversed(list(enumerate(blocks(self.terms)))):
            term = self.terms[index]
            odds = None if isinstance(term, Level) else (sharing or {}).get(term.column)
            if term.sd and odds is None:
                continue
            root[:, block] = 0
            own = marginal(quadratic, root[:, :, root.any(axis=(0, 1))], block)
            evidence, roots, cost[index] = _best_of(term, own, orders, corners)
            if odds is not None:
                pooled = Quadratic(own.gram.sum(axis=0)[None], own.target.sum(axis=0)[None])
                common = _best_of(term, pooled, orders, corners)
                if common[0][0] + odds > evidence.sum():
                    roots, cost[index] = common[1], common[2] / len(root)
                    shared[block] = shared[root.shape[1] + index] = True
            root[:, block, block] = roots[:, :, :-1]
            root[:, block, root.shape[1] + index] = roots[:, :, -1]
        return replace(self, root=root, cost=cost, shared=shared)

    def with_loose_corners(self) -> Self:
        """With room to bend beside each corner too, since its place and sharpness are not known."""
        root = self.root.copy()
        for index, block in enumerate(blocks(self.terms)):
            for own in root[:, block]:
                if (corner := own[:, root.shape[1] + index]).any():
                    beside = np.diag(np.convolve(corner, _BESIDE, "same"))
                    own[:, block] = np.transpose(
                        np.linalg.qr(np.vstack([own[:, block].T, beside]), mode="r")
                    )
        return replace(self, root=root)

    @cached_property
    def compact_root(self) -> Array:
        """R without its empty columns; of all m functions at once if they share terms."""
        if self.shared.any():
            return self.joint_root[None]
        return self.root[:, :, self.root.any(axis=(0, 1))]

    @cached_property
    def joint_root(self) -> Array:
        """(m · p, rank) of all the coefficients at once."""
        own = block_diag(*self.root[:, :, ~self.shared])
        root = np.hstack([own, np.vstack(list(self.root[:, :, self.shared]))])
        return np.asarray(root[:, root.any(axis=0)])


@dataclass(frozen=True)
class Solution:
    prior: Prior
    quadratic: Quadratic
    coefficients: Array  # (m, p)
    modes: Array  # a
    factors: Array  # Cholesky's, of I + RᵀGR.

    @cached_property
    def occam(self) -> float:
        volume = np.log(self.factors.diagonal(axis1=1, axis2=2)).sum() + self.prior.cost.sum()
        return float(np.vdot(self.modes, self.modes) / 2 + volume)

    @property
    def evidence(self) -> Array:
        """(m,) under the quadratic, of functions that share no term."""
        volumes = np.log(self.factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        fits = (self.coefficients * self.quadratic.target).sum(axis=1) / 2
        return np.asarray(fits - volumes - self.prior.cost.sum(axis=0))

    def reordered(self, order: Indices) -> "Solution":
        """Unchanged if all components share one function."""
        if len(self.coefficients) == 1:
            return self
        prior = replace(self.prior, root=self.prior.root[order], cost=self.prior.cost[:, order])
        return solve(Quadratic(self.quadratic.gram[order], self.quadratic.target[order]), prior)

    @cached_property
    def freedom(self) -> Array:
        """(m,) effective degrees of freedom, tr(I − (I + RᵀGR)⁻¹)."""
        inverses = np.array([dtrtri(factor)[0] for factor in self.factors])
        if not self.prior.shared.any():
            return np.asarray(self.modes.shape[1] - np.einsum("kij,kij->k", inverses, inverses))
        roots = (self.prior.compact_root @ inverses).reshape(*self.coefficients.shape, -1)
        return np.asarray(np.einsum("kij,kij->k", roots @ roots.mT, self.quadratic.gram))


def solve(quadratic: Quadratic, prior: Prior) -> Solution:
    root, gram, target = prior.compact_root, quadratic.gram, quadratic.target
    if len(root) < len(gram):
        gram, target = block_diag(*gram)[None], target.reshape(1, -1)
    precision, target = _plus_identity(root.mT @ gram @ root), (target[:, None] @ root)[:, 0]
    factors, modes = map(np.array, zip(*map(cholesky_solve, precision, target), strict=True))
    coefficients = (root @ modes[:, :, None]).reshape(quadratic.target.shape)
    return Solution(prior, quadratic, coefficients, modes, factors)


def cholesky_solve(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """The Cholesky factor and the solution. LAPACK's own calls cost a fifth of scipy's."""
    factor, failed = dpotrf(matrix)
    if failed:  # Rounding has left it indefinite.
        return cholesky_solve(matrix + np.diag(1e-9 * np.abs(matrix).sum(axis=1)), vector)
    return factor, dpotrs(factor, vector)[0]


def marginal(quadratic: Quadratic, others: Array, block: slice) -> Quadratic:
    """The quadratic in one block, with the coefficients c = `others` · a integrated out."""
    across = quadratic.gram @ others
    link = np.concatenate([across[:, block], quadratic.target[:, None] @ others], axis=1)
    explained = link[:, :-1] @ np.linalg.solve(_plus_identity(others.mT @ across), link.mT)
    gram, target = quadratic.gram[:, block, block], quadratic.target[:, block]
    rounding = _JITTER * gram.trace(axis1=1, axis2=2)[:, None, None] * np.eye(gram.shape[1])
    return Quadratic(gram - explained[:, :, :-1] + rounding, target - explained[:, :, -1])


def _best_of(
    term: Term, own: Quadratic, orders: tuple[int, ...], corners: bool
) -> tuple[Array, Array, Array]:
    """The log evidence, the root and the cost of each function's best prior for one term."""
    if term.sd:
        root = np.tile(np.pad(term.sd * term.root(2), ((0, 0), (0, 1))), (len(own.gram), 1, 1))
        free = np.zeros(len(root))
        return (
            solve(own, Prior((term,), root, free[None], np.zeros(term.size + 1, bool))).evidence,
            root,
            free,
        )
    if not isinstance(term, Spline):
        return _best_root(own, term.root(2), corners=False)
    trials = [_best_root(own, term.root(order), corners) for order in orders]
    evidence, roots, costs = map(np.array, zip(*trials, strict=True))
    best = evidence.argmax(axis=0), np.arange(len(own.gram))
    return evidence[best], roots[best], costs[best]


def _best_root(own: Quadratic, shape: Array, corners: bool) -> tuple[Array, Array, Array]:
    """The log evidence (m,), the root (m, q, q + 1) and the cost (m,) of the best τ and corner.

    With eigenvalues λ of SᵀGS and u = Sᵀt along them, the root τS has the log evidence
    Σ (τ²u² / (1 + τ²λ) − log(1 + τ²λ)) / 2. A corner is one more such term.
    """
    spectrum, vectors = np.linalg.eigh(shape.T @ own.gram @ shape)
    basis = shape @ vectors
    signal = own.target[:, None] @ basis
    top = np.maximum(spectrum[:, -1:], 1.0)  # Less means that the rows say nothing of wiggles.
    variances = (_STRENGTHS / top)[:, :, None]
    growth = 1 + variances * np.maximum(spectrum, _JITTER * top)[:, None]
    kept = variances / growth
    costs = _WIGGLE_ODDS * (_STRENGTHS > 0)[:, None]
    evidence = (kept * signal**2 - np.log(growth)).sum(axis=2, keepdims=True) / 2
    hinges = np.zeros((len(shape), 1))
    if corners:
        hinges = _CORNER_SD * _corners(len(shape))
        pulled = own.gram @ hinges
        shared = basis.mT @ pulled
        information = (hinges * pulled).sum(axis=1, keepdims=True) - kept @ shared**2
        information = 1 + np.maximum(information, 0)
        pull = own.target[:, None] @ hinges - (kept * signal) @ shared
        evidence = evidence + (pull**2 / information - np.log(information)) / 2
        costs = costs + (_CORNER_ODDS + np.log(hinges.shape[1])) * hinges.any(axis=0)
    evidence = (evidence - costs).reshape(len(top), -1)
    strength, corner = np.divmod(evidence.argmax(axis=1), hinges.shape[1])
    scales = np.sqrt(_STRENGTHS[strength, None] / top)[:, :, None]
    root = np.concatenate([scales * shape, hinges.T[corner, :, None]], axis=2)
    return evidence.max(axis=1), root, costs[strength, corner]


@cache
def _corners(size: int) -> Array:
    """Coefficients (size, corners) of none, of one at each site, and of one midway between two."""
    sites = np.eye(size)
    return np.column_stack([np.zeros(size), sites, (sites[:, 1:] + sites[:, :-1]) / 2])


def _plus_identity(matrices: Array) -> Array:
    diagonal = np.einsum("kii->ki", matrices)
    diagonal *= 1 + _JITTER
    diagonal += 1
    return matrices
