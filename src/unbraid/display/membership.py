"""Which component each row goes to, and how sure that is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unbraid.arrays import Array, Indices, Mask
from unbraid.display.rows import BLOCK, Rows, as_x
from unbraid.display.wording import is_counted
from unbraid.results import AdditiveResult, GroupResult, RegressionResult, Result
from unbraid.results.diagnostics import SURE
from unbraid.results.result import Posterior, RowExtras


@dataclass(frozen=True)
class Tally:
    """Rows counted by `sample_weight`, without strays."""

    rows: Array  # (K,) the rows whose likeliest component this is.
    sure: Array  # (K,) those of them that are at least `SURE` to be its own.


def posterior(fit: Result, rows: Rows) -> Posterior:
    """A rate is judged as the nearest count."""
    y, extras = rows.y, RowExtras(sample_weight=rows.counts, group=rows.group, label=rows.label)
    if is_counted(fit):
        sizes = np.full(len(y), fit.typical_size) if rows.sizes is None else rows.sizes
        if fit.settings.family == "binomial":
            y, extras["trials"] = np.round(y.clip(0, 1) * sizes), sizes
        else:
            y, extras["exposure"] = np.round(y.clip(0) * sizes), sizes
    if isinstance(fit, RegressionResult):
        return fit.posterior(as_x(rows.x, fit.x_is_time), y, **extras)
    if isinstance(fit, AdditiveResult):
        return fit.posterior(rows.covariates, y, **extras)
    assert isinstance(fit, GroupResult)
    return fit.posterior(y, **extras)


def assign(fit: Result, rows: Rows) -> tuple[Indices, Mask]:
    """Each row's likeliest component, or -1, and whether it is sure."""
    found = posterior(fit, rows)
    return found.labels, found.probabilities.max(axis=1) >= SURE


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
    if rows.group is not None or rows.label is not None or rows.covariates:
        yield rows
        return
    for start in range(0, len(rows.y), BLOCK):
        yield rows.block(slice(start, start + BLOCK))
