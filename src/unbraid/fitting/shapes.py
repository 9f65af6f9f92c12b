"""Fitting a `Shape` to a histogram: the M-step of the noise, and the whole fit of one column.

The likelihood is in its Poisson form, in which the masses need not sum to 1 but do at the mode:

    Σ_i c_i log(Σ_j m_j q_ij + ε b_i) − N (Σ_j m_j + ε)

Pieces are added while the Laplace evidence rises.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import exp, log, sqrt

import numpy as np

from unbraid.arrays import Array, Indices
from unbraid.fitting import strays
from unbraid.fitting.shape_prior import ALIKE, EQUAL, ShapePrior
from unbraid.fitting.solve import cholesky_solve
from unbraid.model.data import Data
from unbraid.model.families import Family
from unbraid.model.shape import LOG_ROOT_TAU, Shape, log_width

_EQUAL_ODDS = 1.5  # The log prior odds against one σ for all pieces.
_TOLERANCE = 0.03  # A gain in log likelihood that is not worth another step.
_MOST_STEPS = 40  # A climb that needs more is on a ridge, where little is left to gain.
_DAMPING = 0.03  # The share of EM's information that steadies the curvature.
_CAUTION = 2.0  # The first step's damping, over the root of the gain per row that is left.
_MOST_PIECES = 32  # Enough for twelve groups of two or three each.
ROWS_PER_PIECE = 5  # Fewer cannot fix its three parameters.
_PROMISE = 4.0  # The gain that a score test must expect before a piece is tried.
_DETAIL = 1e-4  # A further gain for each row: finer detail moves a density by under 1%.
_TRIAL_RANKS = np.linspace(0.02, 0.98, 11)  # The quantiles at which a new piece is tried,
_TRIAL_MISFITS = 4  # and also at this many of the worst-fitted cells.
_TRIAL_WIDTHS = np.array([[0.1], [0.3], [0.65], [2.0]])  # Relative to the piece that is there.


@dataclass(frozen=True, eq=False)
class Histogram:
    """Cells of residuals or of values, and the prior of a shape on them."""

    family: Family
    cells: Data
    alike: float = ALIKE

    @cached_property
    def background(self) -> Array:
        return np.exp(self.cells.log_background)

    @cached_property
    def range(self) -> tuple[float, float]:
        """Its middle and its length."""
        low, high = self.cells.y.min(), self.cells.y.max()
        return (low + high) / 2, high - low or 1.0

    def quantile(self, levels: Array, counts: Array | None = None) -> Array:
        counts = (self.cells.counts if counts is None else counts)[self.order]
        return np.asarray(
            np.interp(levels * counts.sum(), counts.cumsum() - counts / 2, self.cells.y[self.order])
        )

    @cached_property
    def order(self) -> Indices:
        return np.argsort(self.cells.y)


class ShapeFit:
    """A shape on a histogram."""

    def __init__(
        self,
        histogram: Histogram,
        shape: Shape,
        stray: float = 0.0,
        prior: ShapePrior | None = None,
    ) -> None:
        cells, (log_masses, positions, sigmas) = histogram.cells, shape.table
        self.histogram, self.shape = histogram, shape
        self.stray = stray = stray or strays.COUNT / cells.size
        self.prior = prior = prior or ShapePrior.of(shape, *histogram.range, histogram.alike)
        self.kernel = histogram.family.kernel(cells, 0.0, positions[:, None], sigmas[:, None])
        self.shares = np.exp(np.maximum(self.kernel.log + log_masses[:, None], -200))
        self.total = self.shares.sum(axis=0) + stray * histogram.background
        self.shares /= self.total  # (atoms, cells) responsibilities.
        self.white = prior.whitening @ shape.parameters - prior.means
        mass = float(shape.masses.sum())
        self.log_likelihood = float(cells.counts @ np.log(self.total))
        self.log_likelihood -= cells.size * (mass + stray - 1)
        # Each mass is Gamma(1, 1), as under a flat Dirichlet prior.
        self._own_prior = float(shape.parameters[shape.starts].sum() - self.white @ self.white / 2)
        of_strays = strays.COUNT * log(stray) - strays.cost(stray, cells.size)
        self.objective = self.log_likelihood + self._own_prior - mass + of_strays
        self.residual = np.inf  # What another step would gain.

    @cached_property
    def piece_rows(self) -> Array:
        """(pieces, cells) the rows that each piece accounts for."""
        firsts = self.shape.layout.bounds[:-1]
        return np.add.reduceat(self.shares, firsts) * self.histogram.cells.counts

    @cached_property
    def scores(self) -> Array:
        """(parameters + 1, cells) of the shape's parameters, and of log ε."""
        of_shape = self.shape.scores(self.shares, self.kernel.shift, self.kernel.stretch)
        return np.concatenate([of_shape, [self.stray * self.histogram.background / self.total]])

    @cached_property
    def curvature(self) -> tuple[Array, Array]:
        """The scores' outer product plus the prior's precision; and EM's larger information."""
        cells, shape = self.histogram.cells, self.shape
        observed = (self.scores * cells.counts) @ self.scores.T
        observed[:-1, :-1] += self.prior.precision
        observed[shape.starts, shape.starts] += 1
        observed[-1, -1] += strays.COUNT
        rows = self.shares @ cells.counts
        if cells.events is None:  # EM takes a value in an interval as exact.
            of_shifts = rows / shape.table.sigmas**2
        else:
            of_shifts = (self.shares * self.kernel.information) @ cells.counts
        of_atoms, complete = np.concatenate([rows, of_shifts, 2 * rows]), np.zeros(observed.shape)
        complete[:-1, :-1] = shape.jacobian * of_atoms @ shape.jacobian.T
        complete[-1, -1] = cells.size * self.stray
        return observed, complete

    @cached_property
    def occam(self) -> float:
        """What Laplace's approximation takes from the log likelihood, for the shape alone:
        without the stray weight, the total mass and the mean, which are not its own."""
        shape, size, length = self.shape, self.histogram.cells.size, self.histogram.range[1]
        (observed, complete), prior = self.curvature, self.prior.precision.copy()
        prior[shape.starts, shape.starts] = 2 * np.pi
        volumes = np.linalg.slogdet([(observed + _DAMPING * complete)[:-1, :-1], prior])[1]
        own = (volumes[0] - volumes[1]) / 2 - self._own_prior
        own += _EQUAL_ODDS * (self.histogram.alike == EQUAL)
        of_mean = length / 2 / max(shape.atoms.sd, length / size)
        return float(own - log(size * of_mean) + LOG_ROOT_TAU)

    @cached_property
    def evidence(self) -> float:
        return self.log_likelihood - self.occam - strays.cost(self.stray, self.histogram.cells.size)

    def climbed(
        self, steps: int = _MOST_STEPS, detail: float = 0.0, rival: float = -np.inf
    ) -> "ShapeFit":
        """By Levenberg and Marquardt's method: the further the mode, the nearer EM's step.

        Gives up if twice the gain that is left would not reach the objective `rival`.
        """
        fit, caution, cells, prior = self, _CAUTION, self.histogram.cells, self.prior
        for _ in range(steps):
            shape, (observed, complete) = fit.shape, fit.curvature
            gradient = fit.scores @ cells.counts
            gradient[:-1] -= fit.white @ prior.whitening
            gradient[shape.starts] += 1 - (cells.size + 1) * shape.masses
            gradient[-1] += strays.COUNT - strays.rate(fit.stray, cells.size) * fit.stray
            distance = cholesky_solve(observed + _DAMPING * complete, gradient)[1] @ gradient / 2
            damping = caution * sqrt(abs(distance) / cells.size)
            step = cholesky_solve(observed + damping * complete, gradient)[1]
            fit.residual = expected = float(step @ gradient) / 2
            if (
                expected < _TOLERANCE + detail * cells.size / 10
                or fit.objective + 2 * distance < rival
            ):
                break
            parameters = shape.parameters + step[:-1] / max(
                np.abs(step[:-1] / prior.reach).max(), 1
            )
            moved = Shape(parameters, shape.floor, shape.n_bells, shape.points)
            trial = ShapeFit(
                fit.histogram, moved, fit.stray * exp(min(max(step[-1], -1), 1)), prior
            )
            gain = trial.objective - fit.objective
            if gain > 0:
                fit, trial.residual = trial, gain
            caution *= 0.5 if gain > 0.8 * expected else 1.5 if gain > 0 else 5
        return fit

    def refitted(self, shape: Shape, detail: float = _DETAIL) -> "ShapeFit":
        return ShapeFit(self.histogram, shape, self.stray).climbed(detail=detail)


def single(histogram: Histogram, floor: float) -> ShapeFit:
    """The best Gaussian."""
    y, counts = histogram.cells.y, histogram.cells.counts
    mean = counts @ y / counts.sum()
    sd = np.sqrt(counts @ (y - mean) ** 2 / counts.sum())
    return ShapeFit(histogram, Shape.gaussian(sd, floor, mean)).climbed()


def grown(fit: ShapeFit, detail: float = _DETAIL) -> ShapeFit:
    """With Gaussians added while each raises the evidence."""
    size = fit.histogram.cells.size
    while len(fit.shape.starts) < min(_MOST_PIECES, size / ROWS_PER_PIECE):
        shape, promise = _with_gaussian(fit)
        if promise < _PROMISE + detail * size:
            break
        if (trial := fit.refitted(shape, detail)).evidence <= fit.evidence:
            break
        fit, gain = trial, trial.evidence - fit.evidence
        if gain < detail * size:
            break
    return fit


def _with_gaussian(fit: ShapeFit) -> tuple[Shape, float]:
    """The shape with the trial Gaussian whose score test is best, and the gain that it expects."""
    histogram, shape = fit.histogram, fit.shape
    cells, counts = histogram.cells, histogram.cells.counts
    misfits = np.argsort(counts * np.log(cells.size * fit.total / counts))[:_TRIAL_MISFITS]
    targets = histogram.quantile(_TRIAL_RANKS)
    if (of_strays := counts * fit.scores[-1]).sum() > 1:
        targets = np.r_[targets, histogram.quantile(_TRIAL_RANKS[1::2], of_strays + 1e-12)]
    ranked = np.abs(cells.y - targets[:, None]).argmin(axis=1)
    places = np.unique(np.r_[ranked, misfits])
    rows = fit.piece_rows + 1e-12
    deviations = np.abs(cells.y - (rows @ cells.y / rows.sum(axis=1))[:, None])
    widths = (rows * deviations).sum(axis=1) / rows.sum(axis=1)
    sigmas = np.hypot(_TRIAL_WIDTHS * widths[rows[:, places].argmax(axis=0)], shape.floor).ravel()
    positions = np.tile(cells.y[places], len(_TRIAL_WIDTHS))
    trials = histogram.family.kernel(cells, 0.0, positions[:, None], sigmas[:, None]).log
    ratios = np.minimum(np.exp(np.maximum(trials, -200)) / fit.total, cells.size) - 1
    # Rao's test: the part of each trial's score that moving the other pieces cannot imitate.
    shared = (fit.scores * counts) @ ratios.T
    variances = ratios**2 @ counts
    imitated = np.sum(shared * np.linalg.solve(fit.curvature[0], shared), axis=0)
    slopes = np.maximum(ratios @ counts, 0)
    shares = slopes / (np.maximum(variances - imitated, variances / 1000) + 1e-12)
    # Rows far from every piece gain more than a quadratic can see.
    far = np.minimum((ratios > cells.size / 10) @ counts / cells.size, 0.5)
    gains = np.maximum(slopes * shares / 2, np.log1p(far[:, None] * ratios) @ counts)
    best = int(gains.argmax())
    share = np.clip(max(shares[best], far[best]), 0.5 / cells.size, 0.25)
    parameters = shape.parameters.copy()
    parameters[shape.starts] += np.log1p(-share)
    piece = np.array([np.log(share), positions[best], log_width(sigmas[best], shape.floor)])
    return replace(shape, parameters=parameters).with_piece(piece), float(gains[best])
