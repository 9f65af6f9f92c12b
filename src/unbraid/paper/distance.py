"""The minimum-distance estimates (8) and (21), at many x at once.

Densities are tabulated on one lattice in y, and each θ_k is a whole number of its steps.
"""

from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unbraid.arrays import Array, Indices

_Table = NDArray[np.float32]  # In single precision, which halves the time.
_LEAST_GAIN = 1e-5  # Less is the rounding error of single precision.


class Distance:
    """‖Σ λ̂_k f̂_k(· − θ_k) − p̂(· | x)‖₁ for each row of `targets`, and the search for its minimum.

    `shapes` (K, S) holds each λ̂_k f̂_k, and θ_k is the column of `targets` where it starts.
    """

    def __init__(self, targets: Array, shapes: Array) -> None:
        self.targets, self.shapes = targets.astype(np.float32), shapes.astype(np.float32)
        self.count, self.span = shapes.shape
        self.rows, labels = np.arange(len(targets)), range(self.count)
        pairs = combinations(labels, 2)
        self.exchanges = [[{j: k, k: j}.get(i, i) for i in labels] for j, k in pairs]
        self.theta = np.zeros((len(targets), self.count), dtype=np.intp)
        self.values = np.full(len(targets), np.inf)

    def minimise(self) -> int:
        """Search until no x improves, and return the number of rounds.

        The problem is not convex, so each round restarts from every exchange of two curves and
        from each x's neighbours. The weights alone decide which curve takes which height.
        """
        residual, rows, rounds = self.targets.copy(), self.rows, 0
        for k in np.argsort(-self.shapes.sum(axis=1)):
            self.theta[:, k] = self._place(residual, k)
        self._try(rows, self.theta.copy())
        while len(rows):
            before, rounds = self.values.copy(), rounds + 1
            for order in self.exchanges:
                self._try(rows, self.theta[rows][:, order])
            for side in (-1, 1):
                self._try(rows, self.theta.take(rows + side, axis=0, mode="clip"))
            rows = np.flatnonzero(np.convolve(self.values < before, [1, 1, 1])[1:-1])
        return rounds

    def prefer_continuity(self, evidence: Array, price: float) -> None:
        """Take the path through the local minima with least distance plus `price` per step.

        Departure: (8) takes each x alone, so curves of similar weight trade places at random.
        `evidence` scales each x's distance, and grows with n: in the limit only ties are affected.
        """
        minima = [(self.theta, self.values)]
        minima += [self._sweep(self.rows, self.theta[:, order]) for order in self.exchanges]
        thetas, values = (np.stack(part, axis=1) for part in zip(*minima, strict=True))
        moves = np.abs(thetas[1:, :, None] - thetas[:-1, None]).sum(axis=3)
        path = _cheapest_path(values * evidence[:, None], price * moves)
        self.theta, self.values = thetas[self.rows, path], values[self.rows, path]

    def _try(self, rows: Indices, start: Indices) -> None:
        theta, values = self._sweep(rows, start)
        better = values < self.values[rows] - _LEAST_GAIN
        self.theta[rows[better]], self.values[rows[better]] = theta[better], values[better]

    def _sweep(self, rows: Indices, theta: Indices) -> tuple[Indices, Array]:
        """Move each curve of `theta` in turn to its best height; return it, with its distances."""
        residual = self.targets[rows]
        for k in range(self.count):
            self._add(residual, k, theta[:, k], -1)
        for k in range(self.count):
            self._add(residual, k, theta[:, k], 1)
            theta[:, k] = self._place(residual, k)
        return theta, np.abs(residual).sum(axis=1)

    def _place(self, residual: _Table, k: int) -> Indices:
        """Subtract g = shapes[k] from r where ‖r − g‖₁ is least: where Σ min(r₊, g) is most."""
        positive = np.maximum(residual.T, 0, order="C")
        overlaps = np.zeros_like(positive[self.span - 1 :])
        for i in np.flatnonzero(self.shapes[k] > _LEAST_GAIN):
            overlaps += np.minimum(positive[i : i + len(overlaps)], self.shapes[k, i])
        at: Indices = overlaps.argmax(axis=0)
        self._add(residual, k, at, -1)
        return at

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
