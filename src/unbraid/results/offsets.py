"""Rows of one group often lie to the same side of their curve, as a tall child's heights do.

Each group gets a Gaussian offset, which is integrated out. Without it, many rows in a group would
sort the groups into high and low, whatever their curves' shapes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unbraid.arrays import Array, Indices


@dataclass(frozen=True)
class Offsets:
    """Each group's offset if it were on each curve. Arrays are (K, groups)."""

    means: Array
    variances: Array
    log_factors: Array  # What integrating the offset out adds to the group's log-likelihood.

    @classmethod
    def of(
        cls, residuals: Array, group: Indices, counts: Array, between: float, within: Array
    ) -> Self:
        """From (K, n) centred residuals. `between` is the offsets' variance as a multiple of the
        noise's own, and `within` (K, 1) is the noise's."""
        limit = 4 * np.sqrt(within * (1 + between))  # A stray row must not drag its group along.
        sums = np.array([np.bincount(group, counts * r) for r in np.clip(residuals, -limit, limit)])
        growth = 1 + between * np.bincount(group, counts)
        log_factors = -0.5 * (between * (sums / growth) ** 2 / within + np.log(growth))
        return cls(between * sums / growth, between * within / growth, log_factors)
