"""What the model asks of a family."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from unbraid.arrays import Array
from unbraid.errors import InputError
from unbraid.model.data import Data
from unbraid.model.scale import Scale
from unbraid.model.shape import Atoms

FAR = 1e6  # In standard units, as good as infinite.


class Kernel(Protocol):
    """q(y; μ, σ) for each atom and row. Arrays broadcast to (..., atoms, n)."""

    @property
    def log(self) -> Array:
        """log q"""

    @property
    def shift(self) -> Array:
        """∂ log q / ∂μ"""

    @property
    def stretch(self) -> Array:
        """∂ log q / ∂ log σ"""

    @property
    def information(self) -> Array:
        """About μ."""


@dataclass(frozen=True)
class BaseFamily(ABC):
    """A mean in standard units is (scale(mean) − centre) / unit."""

    size_name: ClassVar[str | None] = None

    scale: Scale
    centre: float
    unit: float

    def link(self, y: Array) -> Array:
        return np.clip((self.scale.forward(y) - self.centre) / self.unit, -FAR, FAR)

    def inverse(self, standard: Array) -> Array:
        return self.scale.inverse(self.centre + self.unit * standard)

    def slope(self, y: Array) -> Array:
        """Of `link`."""
        return self.scale.slope(y) / self.unit

    @property
    @abstractmethod
    def least_sigma(self) -> float:
        """Below which no finer detail could show."""

    @abstractmethod
    def read(self, y: Array, counts: Array, size: Array | None = None) -> Data:
        """Rows from recorded values. `size` is their exposure or their number of trials."""

    @abstractmethod
    def kernel(self, data: Data, heights: Array | float, offsets: Array, sigmas: Array) -> Kernel:
        """For atoms at `heights` + `offsets`."""

    @abstractmethod
    def residuals(self, data: Data, heights: Array, spread: Array, counts: Array) -> Data:
        """Rows on which a noise can be fitted as if its curves were 0. The arrays are (K, n)."""

    @abstractmethod
    def grain(self, heights: Array, data: Data | None = None) -> Array:
        """The standard deviation that recording adds to these heights, in standard units."""

    @abstractmethod
    def draw(
        self, positions: Array, sigmas: Array, size: Array | float, rng: np.random.Generator
    ) -> Array:
        """A value from each of these atoms, before any rounding or limit."""

    def as_seen(self, atoms: Atoms) -> Atoms:
        """With the blur of recording, on a scale that shows its valleys."""
        return atoms.moved(blur=self.grain(atoms.positions))

    def mean(self, heights: Array, spread: Array, noise: Atoms) -> Array:
        """Of y in its own units, for one unit of exposure or one trial."""
        positions = heights[..., None] + spread[..., None] * noise.positions
        return np.asarray(self.inverse(positions) @ noise.masses)

    def pdf(self, y: Array, noise: Atoms) -> Array:
        """Of a group, in y's own units. Where y is counted, its probability."""
        data = self.read(y, y)
        logs = self.kernel(data, 0.0, noise.positions[:, None], noise.sigmas[:, None]).log
        return np.asarray(noise.masses @ np.exp(logs + data.log_jacobian))

    def checked(
        self, y: Array, exposure: Array | None = None, trials: Array | None = None
    ) -> Array | None:
        """The size of each row, if this family has one. Refuses what it cannot have recorded."""
        for name, column in (("exposure", exposure), ("trials", trials)):
            if column is not None and name != self.size_name:
                message = f"{name} does not go with this family of y."
                raise InputError("invalid_option", message, "Leave it out.", field=name)
        return exposure if trials is None else trials

    def quantile(self, heights: Array, spread: Array, noise: Atoms, probability: float) -> Array:
        return self.inverse(heights + spread * noise.quantile(probability))
