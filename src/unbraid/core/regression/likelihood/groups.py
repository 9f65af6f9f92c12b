"""The M-step for groups' offsets. Without groups, nothing here changes anything."""

import numpy as np

from unbraid.arrays import Array
from unbraid.core.regression.likelihood.model import State
from unbraid.core.regression.noise import Noise


def group_shares(state: State) -> Array:
    """(K, groups) how much each group belongs to each curve."""
    rows = state.problem.rows
    assert rows.group is not None
    return np.array([np.bincount(rows.group, rows.votes * m) for m in state.at_rows.membership])


def common_offsets(state: State) -> Array | float:
    """(K, 1) the mean offset of a curve's groups, which EM is slow to move into the curve."""
    if (offsets := state.at_rows.offsets) is None:
        return 0.0
    shares = group_shares(state)
    return np.asarray((shares * offsets.means).sum(axis=1) / (shares.sum(axis=1) + 0.1))[:, None]


def offset_freedom(state: State) -> Array | float:
    """(K,) the degrees of freedom that the offsets take from each curve's residuals."""
    rows, between = state.problem.rows, state.model.noise.between
    if rows.group is None:
        return 0.0
    return group_shares(state) @ (1 - 1 / (1 + between * np.bincount(rows.group, rows.counts)))


def offset_variance(state: State, noise: Noise) -> float:
    """`Noise.between`, from how much the residuals of different rows in one group agree."""
    rows, at = state.problem.rows, state.at_rows
    if rows.group is None or at.offsets is None:
        return 0.0
    whole = at.residuals + at.offsets.means.take(rows.group, axis=1) - noise.means[:, None]
    sums, squares, sizes = (
        np.array(
            [np.bincount(rows.group, row) for row in at.mass * (whole / noise.sds[:, None]) ** p]
        )
        for p in (1, 2, 0)
    )
    shares = group_shares(state) + 1e-9
    weights = 1 / (sizes / shares + 1)  # A large group is still one offset.
    agreement = np.sum(weights * (sums**2 / shares - squares))
    pairs = np.sum(weights * (sizes**2 / shares - sizes))
    return float(np.clip(agreement / (pairs + 1), 0, 1e4))


def serial_dependence(state: State) -> float:
    """How many rows count as one, where a group's residuals wander along x."""
    group, at = state.problem.rows.group, state.at_rows
    if group is None:
        return 1.0
    order = np.argsort(group, kind="stable")
    z = (at.membership * (at.residuals - state.model.noise.means[:, None])).sum(axis=0)[order]
    same = np.diff(group[order]) == 0
    correlation = np.clip((z[1:] * z[:-1]) @ same / (z[1:] ** 2 @ same + 1e-300), 0, 0.95)
    return float((1 + correlation) / (1 - correlation))
