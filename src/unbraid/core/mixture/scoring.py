"""The joint maximum-likelihood fit of the groups' shapes to a histogram."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from unbraid.arrays import Array
from unbraid.core.density import Histogram
from unbraid.core.mixture.shapes import Shape, derivatives, expand
from unbraid.results.diagnostics import Convergence

_SIMILARITY = 1.5  # Precision of the prior that keeps a group's log widths alike.


@dataclass(frozen=True)
class ShapeFit:
    shapes: list[Shape]
    log_likelihood: float
    convergence: Convergence


def maximise(
    shapes: list[Shape],
    histogram: Histogram,
    *,
    beneath: Array | float = 0.0,
    one_width: bool = False,
    steps: int = 25,
    tolerance: float = 0.1,
    rival: float = -np.inf,
) -> ShapeFit:
    """Damped scoring on the Poisson likelihood. With `one_width`, all atoms share their σ.

    `beneath` is the rows per unit of y of groups that stay fixed. The search gives up once it has
    no hope of reaching the log-likelihood `rival`.
    """
    counts, penalty = histogram.counts, _penalty(shapes, one_width)
    lengths = [len(shape.parameters) for shape in shapes]
    ends = np.cumsum(lengths).tolist()

    def evaluate(shapes: list[Shape]) -> tuple[float, Array, Array]:
        expanded = [expand(shape, histogram.means) for shape in shapes]
        total = sum(parts.sum(axis=0) for _, parts in expanded) + beneath + 1e-30
        slopes = [derivatives(s, *e) for s, e in zip(shapes, expanded, strict=True)]
        scores = np.concatenate(slopes) / total
        parameters = np.concatenate([shape.parameters for shape in shapes])
        pull = penalty @ parameters
        value = counts @ np.log(total) - sum(s.rows for s in shapes) - parameters @ pull / 2
        gradient = scores @ counts - np.concatenate([s.chain[:, 0] @ s.table[0] for s in shapes])
        return float(value), gradient - pull, (scores * counts) @ scores.T + penalty

    value, gradient, information = evaluate(shapes)
    sizes = np.diag(np.repeat([shape.rows + 30 for shape in shapes], lengths))
    damping, expected, done = 0.003, np.inf, 0
    while done < steps:
        step = dposv(information + damping * sizes, gradient)[1]
        expected = float(step @ gradient) / 2
        if expected < tolerance:
            break
        step /= max(1.0, np.abs(step).max())
        trial = [
            s.moved(step[end - n : end]) for s, end, n in zip(shapes, ends, lengths, strict=True)
        ]
        outcome = evaluate(trial)
        gain = outcome[0] - value
        if gain > 0:
            shapes, (value, gradient, information) = trial, outcome
        damping = max(damping / 4, 1e-4) if gain > 0.25 * expected else max(damping * 8, 0.01)
        done += 1
        if done > (2 if gain > 0 else 7) and value + 8 * abs(gain) < rival:
            break
    converged = expected < max(1.0, 1e-3 * histogram.size)
    return ShapeFit(
        shapes, value, Convergence(converged=converged, iterations=done, residual=expected)
    )


def _penalty(shapes: list[Shape], one_width: bool) -> Array:
    """The prior precision of the parameters, which holds log widths to their mean."""
    owners = np.concatenate(
        [
            np.repeat([0, 1 if one_width else k], [len(s.parameters) - s.n_widths, s.n_widths])
            for k, s in enumerate(shapes, 1)
        ]
    )
    together = (owners[:, None] == owners) & (owners > 0)
    centring = np.diag(owners > 0) - together / np.maximum(together.sum(axis=0), 1)
    return np.asarray((1e7 if one_width else _SIMILARITY) * centring)
