"""The minimum-distance estimates (8) and (21), at many x at once.

Densities are tabulated on one lattice in y, and each θ_k is a whole number of its steps.
"""

from itertools import combinations, permutations
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unbraid.arrays import Array, Indices

_Table = NDArray[Any]  # In single precision, which halves the time.
_ROUNDS = 6


class Distance:
    """‖Σ λ̂_k f̂_k(· − θ_k) − p̂(· | x)‖₁ for each row of `targets`, and the search for its minimum.

    `shapes` (K, S) holds each λ̂_k f̂_k, and θ_k is the column of `targets` where it starts.
    """

    def __init__(self, targets: Array, shapes: Array) -> None:
        self.targets: _Table = targets.astype(np.float32)
        self.shapes: _Table = shapes.astype(np.float32)
        self.count, self.span = shapes.shape
        self.theta = np.zeros((len(targets), self.count), dtype=np.intp)
        self.values = np.full(len(targets), np.inf)

    def minimise(self) -> tuple[int, float]:
        """Search until no x improves. Returns the rounds, and the last one's mean gain.

        The problem is not convex, so each round restarts from each x's neighbours and from
        every exchange of two curves. The weights alone decide which curve takes which height.
        """
        rows = np.arange(len(self.targets))
        for order in self._orders():
            self._try(rows, self._place_in_turn(order))
        rounds, gain = 0, 0.0
        while len(rows) and rounds < _ROUNDS:
            before = self.values.copy()
            for pair in combinations(range(self.count), 2):
                exchanged = self.theta[rows]
                exchanged[:, pair] = exchanged[:, pair[::-1]]
                self._try(rows, exchanged)
            for side in (-1, 1):
                self._try(rows, self.theta.take(rows + side, axis=0, mode="clip"))
            rounds, gain = rounds + 1, float(np.mean(before - self.values))
            rows = np.flatnonzero(np.convolve(self.values < before, [1, 1, 1])[1:-1])
        return rounds, gain

    def prefer_continuity(self, evidence: Array, price: float) -> None:
        """Take the path through the local minima with least distance plus `price` per step.

        Departure: (8) takes each x alone, so curves of similar weight trade places at random.
        `evidence` scales each x's distance, and grows with n: in the limit only ties are affected.
        """
        rows, best = np.arange(len(self.targets)), self.theta.copy()
        minima = [(best, self.values.copy())]
        minima += [self._sweep(rows, best[:, order]) for order in self._relabellings()]
        thetas, values = (np.stack(part, axis=1) for part in zip(*minima, strict=True))
        moves = np.abs(thetas[1:, :, None] - thetas[:-1, None]).sum(axis=3)
        path = _cheapest_path(values * evidence[:, None], price * moves)
        self.theta, self.values = thetas[rows, path], values[rows, path]

    def refined(self) -> Array:
        """θ between lattice points: the vertex of the parabola through its neighbours."""
        rows, theta = np.arange(len(self.targets)), self.theta.astype(float)
        residual = self._residual(rows, self.theta)
        for k, at in enumerate(self.theta.T):
            self._add(residual, k, at, 1)
            overlaps = np.pad(self._overlaps(residual, k), ((0, 0), (1, 1)), mode="reflect")
            left, middle, right = (overlaps[rows, at + i] for i in range(3))
            curvature = np.maximum(2 * middle - left - right, 1e-9)
            theta[:, k] += np.clip((right - left) / (2 * curvature), -0.5, 0.5)
            self._add(residual, k, at, -1)
        return theta

    def _orders(self) -> list[tuple[int, ...]]:
        if self.count <= 3:
            return list(permutations(range(self.count)))
        heaviest = np.argsort(-self.shapes.sum(axis=1)).tolist()
        return [tuple(heaviest), tuple(heaviest[::-1])]

    def _relabellings(self) -> list[tuple[int, ...]]:
        labels = range(self.count)
        if self.count <= 4:
            return list(permutations(labels))[1:]
        return [tuple({j: k, k: j}.get(i, i) for i in labels) for j, k in combinations(labels, 2)]

    def _place_in_turn(self, order: tuple[int, ...]) -> Indices:
        residual, theta = self.targets.copy(), np.empty_like(self.theta)
        for k in order:
            theta[:, k] = self._place(residual, k)
        return theta

    def _try(self, rows: Indices, start: Indices) -> None:
        theta, values = self._sweep(rows, start)
        better = values < self.values[rows] - 1e-5
        self.theta[rows[better]], self.values[rows[better]] = theta[better], values[better]

    def _sweep(self, rows: Indices, theta: Indices) -> tuple[Indices, Array]:
        """Move each curve of `theta` in turn to its best height; return it, with its distances."""
        residual = self._residual(rows, theta)
        for k in [*range(self.count), *range(self.count - 1)]:
            self._add(residual, k, theta[:, k], 1)
            theta[:, k] = self._place(residual, k)
        return theta, np.abs(residual).sum(axis=1)

    def _place(self, residual: _Table, k: int) -> Indices:
        """Subtract curve k where it shortens the distance most."""
        at: Indices = self._overlaps(residual, k).argmax(axis=1)
        self._add(residual, k, at, -1)
        return at

    def _overlaps(self, residual: _Table, k: int) -> Array:
        """Σ min(r₊, g) for each shift of g = shapes[k]: ‖r − g‖₁ is a constant less twice this."""
        positive = np.maximum(residual.T, 0, order="C")
        shifts = len(positive) - self.span + 1
        total = np.zeros_like(positive[:shifts])
        for i in np.flatnonzero(self.shapes[k] > 1e-3 * self.shapes[k].max()):
            total += np.minimum(positive[i : i + shifts], self.shapes[k, i])
        return total.T

    def _residual(self, rows: Indices, theta: Indices) -> _Table:
        residual = self.targets[rows]
        for k in range(self.count):
            self._add(residual, k, theta[:, k], -1)
        return residual

    def _add(self, residual: _Table, k: int, at: Indices, sign: int) -> None:
        stretches = sliding_window_view(residual, self.span, axis=1, writeable=True)
        stretches[np.arange(len(at)), at] += sign * self.shapes[k]


def _cheapest_path(costs: Array, moves: Array) -> list[int]:
    """Viterbi, for `costs` (x, choice) and `moves` (x − 1, choice, the choice before)."""
    total, origins = costs[0], []
    for cost, move in zip(costs[1:], moves, strict=True):
        origins.append((total + move).argmin(axis=1))
        total = cost + (total + move).min(axis=1)
    path = [int(total.argmin())]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return path[::-1]
