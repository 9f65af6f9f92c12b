"""Which component each row goes to, and how sure that is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from unbraid.arrays import Array, Indices, Mask
from unbraid.display.rows import BLOCK, Rows, as_x
from unbraid.display.wording import SURE
from unbraid.results import MixtureResult, RegressionResult, Result


@dataclass(frozen=True)
class Tally:
    """Rows counted by `sample_weight`, without strays."""

    rows: Array  # (K,) the rows whose likeliest component this is.
    sure: Array  # (K,) those of them that are at least `SURE` to be its own.


def assign(fit: Result, rows: Rows) -> tuple[Indices, Mask]:
    """Each row's likeliest component, or -1, and whether it is sure."""
    if isinstance(fit, RegressionResult):
        x = as_x(rows.x, fit.x_is_time)
        posterior = fit.posterior(x, rows.y, group=rows.group, label=rows.label)
    else:
        assert isinstance(fit, MixtureResult)
        posterior = fit.posterior(rows.y, group=rows.group, label=rows.label)
    return posterior.labels, posterior.probabilities.max(axis=1) >= SURE


def tally(fit: Result, rows: Rows) -> Tally:
    counts = np.zeros(2 * fit.n_components)
    for block in _blocks(rows):
        labels, is_sure = assign(fit, block)
        kept = labels >= 0
        weights = None if block.counts is None else block.counts[kept]
        counts += np.bincount((2 * labels + is_sure)[kept], weights, len(counts))
    return Tally(rows=counts[::2] + counts[1::2], sure=counts[1::2])


def _blocks(rows: Rows) -> Iterator[Rows]:
    """Pieces that bound the memory, where no further column ties the rows together."""
    if rows.group is not None or rows.label is not None:
        yield rows
        return
    for start in range(0, len(rows.y), BLOCK):
        block = slice(start, start + BLOCK)
        counts = None if rows.counts is None else rows.counts[block]
        yield replace(rows, y=rows.y[block], x=rows.x[block], counts=counts)
