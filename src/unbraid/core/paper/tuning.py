"""The constants that the paper takes as known."""

from dataclasses import dataclass
from typing import Self

from unbraid.options import FitOptions
from unbraid.results.diagnostics import Settings


@dataclass(frozen=True)
class Tuning:
    """In standard units of y. Whatever is None is chosen from the data."""

    sigma: float | None = None
    bandwidth: float | None = None
    delta: float | None = None
    threshold: float | None = None
    bounds: tuple[float, float] | None = None

    @classmethod
    def given(cls, options: FitOptions, centre: float, scale: float) -> Self:
        """The caller's overrides."""
        own = cls(
            options.sigma, options.bandwidth, options.delta, options.threshold, options.bounds
        )
        return own._transformed(-centre / scale, 1 / scale)

    def report(self, centre: float, scale: float, resolution: float) -> Settings:
        """In the data's units."""
        return Settings(**vars(self._transformed(centre, scale)), resolution=resolution)

    def _transformed(self, shift: float, scale: float) -> Self:
        return type(self)(
            self.sigma and self.sigma * scale,
            self.bandwidth and self.bandwidth * scale,
            self.delta and self.delta * scale,
            self.threshold and self.threshold / scale,
            self.bounds and (shift + scale * self.bounds[0], shift + scale * self.bounds[1]),
        )
