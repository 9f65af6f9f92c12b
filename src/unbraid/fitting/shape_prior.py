"""The prior of a shape's parameters. It is normal, and the masses have no part in it."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from unbraid.arrays import Array, Indices
from unbraid.model.shape import Pieces, Shape

# Means and standard deviations.
ALIKE = 0.8  # Of Gaussians' log widths and bells' log s, around their mean: a factor of about 2.
EQUAL = 0.005  # Of all their log widths, if they have one σ, as in the paper.
_TYPICAL, _TYPICAL_SD = -2.5, 2.0  # Of that mean, relative to the log of the range.
BLUR, _BLUR_SD = -1.2, 0.8  # Of a bell's log width, relative to log s.
SKEW_SD, TAILS_SD = 0.7, 0.3  # Of its a and b; an exponential has about 0.9 and −0.15.


class ShapePrior(NamedTuple):
    """L · parameters − m is standard normal."""

    whitening: Array  # L
    means: Array  # m
    precision: Array  # LᵀL
    reach: Array  # The most by which one step may change each parameter.

    @classmethod
    def of(cls, shape: Shape, middle: float, length: float, alike: float = ALIKE) -> Self:
        """For values whose range has this middle and length."""
        contrasts, kinds = _contrasts(shape.layout, alike == EQUAL)
        means = np.array([middle, 0, np.log(length) + _TYPICAL, BLUR, 0, 0])[kinds]
        sds = np.array([length / 2, alike, _TYPICAL_SD, _BLUR_SD, SKEW_SD, TAILS_SD])[kinds]
        whitening, reach = contrasts / sds[:, None], np.ones(len(shape.parameters))
        reach[contrasts[kinds == 0].argmax(axis=1)] = length / 4
        reach[contrasts[kinds == 5].argmax(axis=1)] = 1 / 4  # b acts through z².
        return cls(whitening, means / sds, whitening.T @ whitening, reach)


@lru_cache(maxsize=256)
def _contrasts(layout: Pieces, is_equal: bool) -> tuple[Array, Indices]:
    """The sums of parameters that have independent priors, and which of the six each has."""
    pick, smooth = np.eye(layout.sizes.sum()), layout.starts[layout.sizes > 1]
    gaussians, bells = np.split(smooth, layout.kinds[:1])
    widths = pick[np.r_[gaussians + 2, bells + (2 if is_equal else 3)]]
    mean_width = widths.sum(axis=0, keepdims=True) / max(len(widths), 1)
    parts = (
        *(pick[smooth + 1], widths - mean_width, mean_width),
        *(pick[bells + 2] - pick[bells + 3], pick[bells + 4], pick[bells + 5]),
    )
    return np.vstack(parts), np.repeat(np.arange(len(parts)), [len(rows) for rows in parts])
