"""What either method hands back, before it is checked and dressed as a result."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from unbraid.arrays import Array, Indices
from unbraid.core.mixture.shapes import Shape
from unbraid.paper.mixture import Tuning
from unbraid.results.density import Density
from unbraid.results.diagnostics import Candidate, Convergence


@dataclass(frozen=True)
class GroupEstimate:
    """K groups in standard units, in any order."""

    weights: Array
    components: list[Density]
    convergence: Convergence
    supported: int = 1  # The most groups that the data bear out.
    candidates: list[Candidate] = field(default_factory=list)
    strays: float = 0.0  # Rows within the range that belong to no group.
    shapes: list[Shape] = field(default_factory=list)  # The likelihood method's parameters.
    tuning: Tuning | None = None  # The paper's method's settings.

    @classmethod
    def of(cls, shapes: list[Shape], convergence: Convergence) -> Self:
        rows = np.array([shape.rows for shape in shapes])
        return cls(rows / rows.sum(), [s.density for s in shapes], convergence, shapes=shapes)

    @property
    def means(self) -> Array:
        return np.array([component.mean for component in self.components])

    @property
    def heaviest_first(self) -> Indices:
        """Equal weights go by their means."""
        return np.lexsort((self.means, -self.weights.round(6)))

    def log_pdf(self, y: Array) -> Array:
        """(K, n) each component's log density."""
        return np.array([component.log_pdf(y) for component in self.components])

    def log_joint(self, y: Array) -> Array:
        return np.asarray(np.log(self.weights)[:, None] + self.log_pdf(y))

    def memberships(self, y: Array) -> Array:
        return np.asarray(softmax(self.log_joint(y), axis=0))

    def pdf_on(self, grids: Array) -> Array:
        """(K, points) each component's density on its own grid."""
        return np.array([c.pdf(grid) for c, grid in zip(self.components, grids, strict=True)])

    def reordered(self, order: Indices) -> Self:
        components = [self.components[k] for k in order]
        shapes = [self.shapes[k] for k in order] if self.shapes else []
        return replace(self, weights=self.weights[order], components=components, shapes=shapes)
