"""Fitting a `Shape` to a histogram: the M-step of the noise, and the whole fit of one column.

The likelihood is in its Poisson form, in which the masses need not sum to 1 but do at the mode:

    Σ_i c_i log(Σ_j m_j q_ij + ε b_i) − N (Σ_j m_j + ε)

Pieces are added, merged or dropped while the Laplace evidence rises.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from unbraid.arrays import Array, Indices, Mask
from unbraid.fitting import strays
from unbraid.fitting.solve import cholesky_solve
from unbraid.model.data import Data
from unbraid.model.families import Family
from unbraid.model.shape import BELL, GAUSSIAN, LOG_ROOT_TAU, Shape, log_width

# Priors, as standard deviations.
ALIKE = 0.8  # Of the pieces' log widths around their mean: a factor of about 2.
EQUAL, _EQUAL_ODDS = 0.005, 1.5  # The same if they are equal, and the log odds against that.
_TYPICAL, _TYPICAL_SD = -2.5, 2.0  # Of that mean, relative to the log of the range.
_BLUR, _BLUR_SD = -1.2, 0.8  # Of a bell's log width, relative to log s.
_SKEW_SD, _TAILS_SD = 0.7, 0.3  # Of its a and b; an exponential has about 0.9 and −0.15.

TOLERANCE = 0.03  # A gain in log likelihood that is not worth another step.
_MOST_STEPS = 40
_DAMPING = 0.03  # The share of EM's information that steadies a step, and the evidence.
_MOST_PIECES = 32
_ROWS_PER_PIECE = 5
_PROMISE = 1.5  # The gain that a score test must expect before a piece is tried.
_DETAIL = 1e-4  # A further gain for each row: finer detail moves a density by under 1%.
_TRIAL_RANKS = np.linspace(0.02, 0.98, 11)
_TRIAL_MISFITS = 4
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
        counts = (self.cells.counts if counts is None else counts)[self._order]
        return np.asarray(
            np.interp(
                levels * counts.sum(), counts.cumsum() - counts / 2, self.cells.y[self._order]
            )
        )

    def prior(self, shape: Shape) -> tuple[Array, Array]:
        """L and m such that L · parameters − m is standard normal. Masses have no part in it."""
        middle, length = self.range
        starts, pick = shape.starts, np.eye(len(shape.parameters))
        gaussians, bells = starts[: len(shape.gaussians)], starts[len(shape.gaussians) :]
        bells = bells[: shape.n_bells]
        widths = pick[np.r_[gaussians + 2, bells + 3]]
        mean_width = widths.sum(axis=0, keepdims=True) / max(len(widths), 1)
        parts = (
            (pick[np.r_[gaussians, bells] + 1], middle, length / 2),
            (widths - mean_width, 0, self.alike),
            (mean_width, np.log(length) + _TYPICAL, _TYPICAL_SD),
            (pick[bells + 2] - pick[bells + 3], _BLUR, _BLUR_SD),
            (pick[bells + 4], 0, _SKEW_SD),
            (pick[bells + 5], 0, _TAILS_SD),
        )
        means = [np.full(len(rows), mean / sd) for rows, mean, sd in parts]
        return np.vstack([rows / sd for rows, _, sd in parts]), np.concatenate(means)

    @cached_property
    def _order(self) -> Indices:
        return np.argsort(self.cells.y)


class ShapeFit:
    """A shape on a histogram."""

    def __init__(
        self,
        histogram: Histogram,
        shape: Shape,
        stray: float = 0.0,
        prior: tuple[Array, Array] | None = None,
    ) -> None:
        self.histogram, self.shape = histogram, shape
        self.stray = stray = stray or strays.COUNT / histogram.cells.size
        self.prior = prior or histogram.prior(shape)
        cells, (log_masses, positions, sigmas) = histogram.cells, shape.table
        self.kernel = histogram.family.kernel(cells, 0.0, positions[:, None], sigmas[:, None])
        self.parts = np.exp(np.maximum(self.kernel.log + log_masses[:, None], -200))
        self.total = self.parts.sum(axis=0) + stray * histogram.background
        masses, self.white = shape.masses, self.prior[0] @ shape.parameters - self.prior[1]
        self.log_likelihood = float(
            cells.counts @ np.log(self.total) - cells.size * (masses.sum() + stray - 1)
        )
        # Each mass is Gamma(1, 1), as under a flat Dirichlet prior.
        log_prior = np.sum(np.log(masses) - masses) + strays.COUNT * np.log(stray)
        self.objective = self.log_likelihood + float(
            log_prior - strays.cost(stray, cells.size) - self.white @ self.white / 2
        )
        self.residual = np.inf  # What another step would gain.

    @cached_property
    def shares(self) -> Array:
        """(atoms, cells) responsibilities."""
        return np.asarray(self.parts / self.total)

    @cached_property
    def piece_rows(self) -> Array:
        """(pieces, cells) the rows that each piece accounts for."""
        firsts = self.shape.owners.searchsorted(np.arange(len(self.shape.starts)))
        return np.add.reduceat(self.shares, firsts) * self.histogram.cells.counts

    @cached_property
    def scores(self) -> Array:
        """(parameters + 1, cells) of the shape's parameters, and of log ε."""
        kernel, shares = self.kernel, self.shares
        of_atoms = np.concatenate([shares, shares * kernel.shift, shares * kernel.stretch])
        of_strays = self.stray * self.histogram.background / self.total
        return np.vstack([self.shape.jacobian @ of_atoms, of_strays])

    @cached_property
    def curvature(self) -> tuple[Array, Array]:
        """The scores' outer product plus the prior's precision; and EM's larger information."""
        counts, shape = self.histogram.cells.counts, self.shape
        observed = (self.scores * counts) @ self.scores.T
        observed[:-1, :-1] += self.prior[0].T @ self.prior[0]
        observed[shape.starts, shape.starts] += 1
        observed[-1, -1] += strays.COUNT
        rows = self.shares @ counts
        if self.histogram.cells.events is None:  # EM takes a value in an interval as exact.
            of_shifts = rows / shape.table.sigmas**2
        else:
            of_shifts = (self.shares * self.kernel.information) @ counts
        complete = np.zeros_like(observed)
        complete[:-1, :-1] = shape.jacobian * np.r_[rows, of_shifts, 2 * rows] @ shape.jacobian.T
        complete[-1, -1] = self.histogram.cells.size * self.stray
        return observed, complete

    @cached_property
    def occam(self) -> float:
        """What Laplace's approximation takes from the log likelihood, for the shape alone:
        without the stray weight, the total mass and the mean, which are not its own."""
        shape, size = self.shape, self.histogram.cells.size
        observed, complete = (matrix[:-1, :-1] for matrix in self.curvature)
        prior = self.prior[0].T @ self.prior[0]
        prior[shape.starts, shape.starts] = 2 * np.pi
        volume = np.linalg.slogdet(observed + _DAMPING * complete)[1] - np.linalg.slogdet(prior)[1]
        own = self.white @ self.white / 2 - np.log(shape.masses).sum() + volume / 2
        of_mean = self.histogram.range[1] / 2 / max(shape.atoms.sd, self.histogram.range[1] / size)
        own += _EQUAL_ODDS * (self.histogram.alike == EQUAL)
        return float(own - np.log(size * of_mean) + LOG_ROOT_TAU)

    @property
    def evidence(self) -> float:
        return self.log_likelihood - self.occam - strays.cost(self.stray, self.histogram.cells.size)

    def climbed(self, steps: int = _MOST_STEPS, tolerance: float = TOLERANCE) -> "ShapeFit":
        """By Levenberg and Marquardt's method, damped towards EM's step."""
        fit, damping, cells = self, _DAMPING, self.histogram.cells
        for _ in range(steps):
            shape, (observed, complete) = fit.shape, fit.curvature
            gradient = fit.scores @ cells.counts
            gradient[:-1] -= fit.prior[0].T @ fit.white
            gradient[shape.starts] += 1 - (cells.size + 1) * shape.masses
            gradient[-1] += strays.COUNT - strays.rate(fit.stray, cells.size) * fit.stray
            step = cholesky_solve(observed + damping * complete, gradient)[1]
            fit.residual = expected = float(step @ gradient) / 2
            if expected < tolerance and damping <= _DAMPING:
                break
            # No mass or width changes by more than a factor e, and no piece leaves the range.
            step[-1], step[:-1] = np.clip(step[-1], -1, 1), step[:-1] / fit._reach(step[:-1])
            moved = replace(shape, parameters=shape.parameters + step[:-1])
            trial = ShapeFit(fit.histogram, moved, fit.stray * np.exp(step[-1]), fit.prior)
            gain = trial.objective - fit.objective
            if gain > 0:
                fit, trial.residual = trial, gain
            elif expected < tolerance:
                break
            damping = damping / 4 if gain > expected / 4 else max(4 * damping, _DAMPING)
        return fit

    def refitted(self, shape: Shape, detail: float = _DETAIL) -> "ShapeFit":
        tolerance = TOLERANCE + detail * self.histogram.cells.size / 10
        return ShapeFit(self.histogram, shape, self.stray).climbed(tolerance=tolerance)

    def _reach(self, step: Array) -> float:
        sizes = np.abs(step)
        positions = self.shape.starts[: len(self.shape.starts) - len(self.shape.points)] + 1
        sizes[positions] /= self.histogram.range[1] / 4
        sizes[positions[len(self.shape.gaussians) :] + 4] *= 4  # b acts through z².
        return max(float(sizes.max()), 1.0)


def single(histogram: Histogram, floor: float) -> ShapeFit:
    """The best Gaussian."""
    y, counts = histogram.cells.y, histogram.cells.counts
    mean = counts @ y / counts.sum()
    sd = np.sqrt(counts @ (y - mean) ** 2 / counts.sum())
    return ShapeFit(histogram, Shape.gaussian(sd, floor, mean)).climbed()


def grown(fit: ShapeFit, detail: float = _DETAIL) -> ShapeFit:
    """With Gaussians added while each raises the evidence."""
    size = fit.histogram.cells.size
    while len(fit.shape.starts) < min(_MOST_PIECES, size / _ROWS_PER_PIECE):
        shape, promise = _with_gaussian(fit)
        if promise < _PROMISE + detail * size:
            break
        if (trial := fit.refitted(shape, detail)).evidence <= fit.evidence:
            break
        fit, gain = trial, trial.evidence - fit.evidence
        if gain < detail * size:
            break
    return fit


def merged(fit: ShapeFit, pieces: Mask, size: int) -> ShapeFit:
    """With one Gaussian or bell, as `size` says, in the place of some pieces."""
    shape = fit.shape
    # log(dy/dz) = log s + a z + b z², through the quantiles at z = −2, …, 2.
    scores = np.arange(-2.0, 3.0)
    marks = fit.histogram.quantile(ndtr(scores), fit.piece_rows[pieces].sum(axis=0) + 1e-12)
    rates = np.log(np.diff(marks) + shape.floor)
    tails, skew, rate = np.polyfit(scores[1:] - 0.5, rates, 2)
    piece = [np.log(shape.masses[pieces].sum()), marks[2], rate + _BLUR, rate]
    piece += [np.clip(skew, -3 * _SKEW_SD, 3 * _SKEW_SD), np.clip(tails, -_TAILS_SD, _TAILS_SD)]
    if size != BELL:
        piece[2] = log_width((marks[3] - marks[1]) / 2, shape.floor)
    return fit.refitted(shape.select(~pieces).with_piece(np.array(piece[:size])))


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
    assert len(piece) == GAUSSIAN
    return replace(shape, parameters=parameters).with_piece(piece), float(gains[best])
