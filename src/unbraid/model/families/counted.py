"""The kernels of counts and of successes, each with a rate that varies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import digamma, gammaln

from unbraid.arrays import Array


@dataclass(frozen=True)
class NegativeBinomial:
    """q = Γ(y + r) / (Γ(r) y!) · p^r (1 − p)^y, with p = r / (r + mean) and r = 1 / σ²."""

    y: Array
    log_mean: Array
    r: Array
    unit: float

    @cached_property
    def _mean(self) -> Array:
        return np.exp(self.log_mean)

    @cached_property
    def _log_p(self) -> Array:
        return -np.log1p(self._mean / self.r)

    @cached_property
    def log(self) -> Array:
        y, r = self.y, self.r
        constant = gammaln(y + r) - gammaln(r) - gammaln(y + 1) - y * np.log(r)
        return np.asarray(constant + (r + y) * self._log_p + y * self.log_mean)

    @cached_property
    def shift(self) -> Array:
        return (self.y - self._mean) * (self.unit * self.r) / (self.r + self._mean)

    @property
    def stretch(self) -> Array:
        r = self.r
        return np.asarray(
            2 * self.shift / self.unit - 2 * r * (digamma(self.y + r) - digamma(r) + self._log_p)
        )

    @property
    def information(self) -> Array:
        return self._mean * (self.unit**2 * self.r) / (self.r + self._mean)


@dataclass(frozen=True)
class BetaBinomial:
    """q = C(n, y) B(y + α, n − y + β) / B(α, β), with s = α + β."""

    y: Array
    n: Array
    alpha: Array
    beta: Array
    s: Array
    unit: float

    @cached_property
    def log(self) -> Array:
        y, n, alpha, beta = self.y, self.n, self.alpha, self.beta
        constant = (
            gammaln(n + 1)
            - gammaln(y + 1)
            - gammaln(n - y + 1)
            + gammaln(self.s)
            - gammaln(n + self.s)
        )
        return np.asarray(
            constant
            + (gammaln(y + alpha) - gammaln(alpha))
            + (gammaln(n - y + beta) - gammaln(beta))
        )

    @cached_property
    def _pulls(self) -> tuple[Array, Array]:
        """∂ log q / ∂α and ∂ log q / ∂β, but for a common term."""
        y, alpha, beta = self.y, self.alpha, self.beta
        return digamma(y + alpha) - digamma(alpha), digamma(self.n - y + beta) - digamma(beta)

    @property
    def shift(self) -> Array:
        return (self._pulls[0] - self._pulls[1]) * self.alpha * self.beta * (self.unit / self.s)

    @property
    def stretch(self) -> Array:
        common = self.s * (digamma(self.s) - digamma(self.n + self.s))
        return np.asarray(-2 * (self.alpha * self._pulls[0] + self.beta * self._pulls[1] + common))

    @property
    def information(self) -> Array:
        n, s = self.n, self.s
        return self.alpha * self.beta * (self.unit**2 * n * (s + 1) / (s**2 * (s + n)))
