"""Counts, and successes out of trials. An atom's σ blurs its rate, so overdispersion is noise."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy.special import betainc, expit

from unbraid.arrays import Array, refuse
from unbraid.model.data import Data
from unbraid.model.families.base import BaseFamily
from unbraid.model.families.counted import BetaBinomial, NegativeBinomial
from unbraid.model.shape import Atoms

_LEAST_SIGMA = 1e-3  # On the scale of the link. Less is no different, and loses precision.
_LARGEST_LINK = 40.0  # Keeps a rate or an odds finite and above 0.
_SMALL = 10.0  # A count whose Poisson noise equals a spread of about a third in its rate.
_CELLS_PER_SD = 5  # Of a count. Such cells add 0.3% to its variance.
_SLIGHT = 1e-3  # A row with less of a component says nothing of its noise.


@dataclass(frozen=True)
class _Discrete(BaseFamily):
    typical_size: float = 1.0
    """The median exposure or number of trials: that of a row of which no more is known."""

    @property
    def least_sigma(self) -> float:
        return 3 * _LEAST_SIGMA / self.unit

    def checked(
        self, y: Array, exposure: Array | None = None, trials: Array | None = None
    ) -> Array | None:
        size = super().checked(y, exposure, trials)
        refuse(
            y, (y < 0) | (y % 1 > 0), "y", "not_a_count", "A count is a whole number, 0 or more."
        )
        if exposure is not None:
            refuse(
                exposure, exposure <= 0, "exposure", "invalid_exposure", "An exposure is above 0."
            )
        if self.size_name == "trials":
            most = np.ones(len(y)) if trials is None else trials
            refuse(
                most,
                (most < 1) | (most % 1 > 0),
                "trials",
                "not_a_count",
                "Trials are a whole number, 1 or more.",
            )
            refuse(
                y,
                y > most,
                "y",
                "too_many_successes",
                "y counts successes, so it is at most trials, or 1 without them.",
            )
        return size

    def residuals(self, data: Data, heights: Array, spread: Array, counts: Array) -> Data:
        """Cells of rows with the same count and trials, and nearly the same curve."""
        assert data.events is not None and data.offset is not None
        components, rows = np.nonzero(counts > _SLIGHT * min(counts.max(), 1))
        counts = counts[components, rows]
        heights = heights[components, rows]
        events = data.events[rows]
        offsets = data.offset[rows] + self.unit * heights
        keys = events if data.trials is None else events + data.trials[rows] * (events.max() + 1)
        steps = np.rint(offsets * np.sqrt(events + 1) * _CELLS_PER_SD)
        keys = keys * (np.ptp(steps) + 1) + steps
        _, first, members = np.unique(keys, return_index=True, return_inverse=True)
        totals, none = np.bincount(members, counts).astype(np.float64), np.full(len(first), -np.inf)
        y, offsets = (
            np.bincount(members, counts * v) / totals for v in (data.y[rows] - heights, offsets)
        )
        trials = None if data.trials is None else data.trials[rows[first]]
        return Data(y, totals, none, none, events=events[first], trials=trials, offset=offsets)

    def rates(self, data: Data) -> Array:
        """The events of each row, for one unit of exposure or one trial."""
        assert data.events is not None and data.offset is not None
        return data.events / (
            np.exp(data.offset - self.centre) if data.trials is None else data.trials
        )

    def _links(self, data: Data | None, heights: Array) -> Array:
        offset = self.centre if data is None or data.offset is None else data.offset
        return np.clip(self.unit * heights + offset, -_LARGEST_LINK, _LARGEST_LINK)

    def _precisions(self, sigmas: Array) -> Array:
        return np.maximum(self.unit * sigmas, _LEAST_SIGMA) ** -2


@dataclass(frozen=True)
class Count(_Discrete):
    """Poisson, with a rate for each unit of exposure."""

    size_name: ClassVar[str] = "exposure"

    kind: Literal["count"] = "count"

    def read(self, y: Array, counts: Array, size: Array | None = None) -> Data:
        size = np.ones(len(y)) if size is None else size
        median = size * np.exp(
            self.centre
        )  # Of the background, in which P(Y < t) = t / (t + median).
        background = np.log(median / ((y + median) * (y + 1 + median)))
        rates, offset = self.link((y + 0.5) / size), self.centre + np.log(size)
        return Data(rates, counts, background, np.zeros(len(y)), events=y, offset=offset)

    def kernel(
        self, data: Data, heights: Array | float, offsets: Array, sigmas: Array
    ) -> NegativeBinomial:
        assert data.events is not None
        return NegativeBinomial(
            data.events, self._links(data, heights + offsets), self._precisions(sigmas), self.unit
        )

    def grain(self, heights: Array, data: Data | None = None) -> Array:
        size = self.typical_size if data is None or data.offset is None else 1
        return np.asarray((size * np.exp(self._links(data, heights)) + 0.5) ** -0.5 / self.unit)

    def draw(
        self, positions: Array, sigmas: Array, size: Array | float, rng: np.random.Generator
    ) -> Array:
        shapes = self._precisions(sigmas)
        return np.asarray(
            rng.poisson(size * self.inverse(positions) * rng.gamma(shapes, 1 / shapes)), dtype=float
        )

    def as_seen(self, atoms: Atoms) -> Atoms:
        """On the scale asinh √(count / _SMALL): a root for small counts, whose logs are far from
        Gaussian, and a log for large ones."""
        means = self.typical_size * self.inverse(atoms.positions) + 3 / 8  # Anscombe's constant.
        sds = np.sqrt(means + (self.unit * atoms.sigmas * (means - 3 / 8)) ** 2)
        slopes = 0.5 / np.sqrt(means * (means + _SMALL))
        return Atoms(atoms.log_masses, np.arcsinh(np.sqrt(means / _SMALL)), sds * slopes)

    def quantile(self, heights: Array, spread: Array, noise: Atoms, probability: float) -> Array:
        """Of the rate at the typical exposure, by bisection."""
        means = self.typical_size * self.inverse(
            heights[..., None] + spread[..., None] * noise.positions
        )
        sizes = self._precisions(spread[..., None] * noise.sigmas)
        low, high = np.full(heights.shape, -1.0), np.ceil(means @ noise.masses / (1 - probability))
        while np.any(high - low > np.maximum(1, 1e-9 * high)):
            middle = np.ceil((low + high) / 2)
            holds = (
                betainc(sizes, middle[..., None] + 1, sizes / (sizes + means)) @ noise.masses
                >= probability
            )
            low = np.where(holds, low, np.minimum(middle, high - 1))
            high = np.where(holds, middle, high)
        return np.asarray(high / self.typical_size)


@dataclass(frozen=True)
class Binomial(_Discrete):
    """Successes out of trials, or yes or no."""

    size_name: ClassVar[str] = "trials"

    kind: Literal["binomial"] = "binomial"

    def read(self, y: Array, counts: Array, size: Array | None = None) -> Data:
        size = np.ones(len(y)) if size is None else size
        shares, none = self.link((y + 0.5) / (size + 1)), np.zeros(len(y))
        return Data(
            shares, counts, -np.log1p(size), none, events=y, trials=size, offset=none + self.centre
        )

    def kernel(
        self, data: Data, heights: Array | float, offsets: Array, sigmas: Array
    ) -> BetaBinomial:
        assert data.events is not None and data.trials is not None
        # A beta with α + β = 4 / σ² has about the standard deviation σ on the logit scale.
        links, sizes = self._links(data, heights + offsets), 4 * self._precisions(sigmas)
        return BetaBinomial(
            data.events, data.trials, sizes * expit(links), sizes * expit(-links), sizes, self.unit
        )

    def draw(
        self, positions: Array, sigmas: Array, size: Array | float, rng: np.random.Generator
    ) -> Array:
        links, sizes = self._links(None, positions), 4 * self._precisions(sigmas)
        shares = rng.beta(sizes * expit(links), sizes * expit(-links))
        return np.asarray(rng.binomial(np.asarray(size, dtype=int), shares), dtype=float)

    def grain(self, heights: Array, data: Data | None = None) -> Array:
        shares = expit(self._links(data, heights))
        trials = self.typical_size if data is None or data.trials is None else data.trials
        return np.asarray((trials * shares * (1 - shares) + 0.5) ** -0.5 / self.unit)
