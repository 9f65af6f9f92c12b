"""How many independent rows the rows are worth.

On a grid, as in a histogram, counts are counts. Elsewhere a repeated or a weighted row is still
one draw, and n rows with counts c are worth (Σ c)² / Σ c² (Kish).
"""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unbraid.arrays import Array
from unbraid.fitting.binning import MOST_ROWS, distinct
from unbraid.fitting.sample import Sample
from unbraid.fitting.screening import Screened
from unbraid.fitting.ties import rounding

_FEWEST = 20  # Distinct rows: fewer are categories, whose counts are counts.
_ON_GRID = 0.75  # The share of the rows that have a neighbour on the grid.
_SURVEY = 20.0  # A mean weight that no table of repeated values has unless it is a survey's.
_PILE = 20.0  # A row with this many times the usual count is a point mass, or is stuck.
_NOTABLE = 1.25  # A smaller design effect may be chance.
_STUCK_SHARE, _STRIPS, _AROUND = 0.01, 512, 5  # Its least share; strips of x; those beside it.


def independent(sample: Sample) -> Sample:
    """`sample` with its counts scaled to the independent rows that they are worth."""
    weights = sample.counts
    stretch = _stretch(sample)
    rows = distinct(stretch)
    assert rows.counts is not None
    if len(rows.y) < _FEWEST and sample.size >= len(sample.y):
        return sample
    is_inner = (rows.y.min() < rows.y) & (rows.y < rows.y.max())  # A limit piles rows up.
    inner = rows.select(is_inner) if is_inner.sum() >= _FEWEST else rows
    effect, is_grid = _design_effect(inner)
    if sample.group is not None and len(np.unique(rows.y)) < _FEWEST:
        effect = 1.0  # Of few possible answers, a subject must give some again.
    if weights is not None:
        is_table = is_grid and len(rows.y) > 0.8 * len(stretch.y)
        is_survey = (weights % 1).any() or weights.mean() > _SURVEY
        if is_survey and not (is_table and weights.mean() >= 1):
            effect = float(weights @ weights / weights.sum())
    if effect == 1:
        return sample
    counts = np.ones(len(sample.y)) if weights is None else weights
    return replace(sample, counts=counts / effect, design_effect=effect)


def unstuck(rows: Sample) -> Sample:
    """Distinct `rows`, less the copies of a point that outnumbers whole strips of x around it, as
    a stuck sensor's does. It says nothing of any curve, yet one would bend to it."""
    assert rows.x is not None and rows.counts is not None
    counts, usual = rows.counts, np.median(rows.counts)
    if counts.max() < max(_STUCK_SHARE * rows.size, _PILE * usual):
        return rows
    strip = np.unique_inverse(np.round((rows.x - rows.x[0]) / np.ptp(rows.x) * _STRIPS))[1]
    totals = np.pad(np.bincount(strip, counts), _AROUND)
    around = np.delete(sliding_window_view(totals, 2 * _AROUND + 1), _AROUND, axis=1).max(axis=1)
    stuck = counts > np.maximum(3 * around[strip], max(_STUCK_SHARE * rows.size, _PILE * usual))
    return replace(rows, counts=np.where(stuck & (len(around) > _FEWEST), usual, counts))


def _stretch(sample: Sample) -> Sample:
    """At most about `MOST_ROWS` neighbouring rows, among which repeats show as among all."""
    if len(sample.y) <= MOST_ROWS or (sample.x is None and sample.counts is not None):
        return sample
    key = [sample.y, *sample.covariates][-1]
    share = _FEWEST**3 / len(key)
    low, high = np.quantile(key[:: len(key) // MOST_ROWS], [0.5 - share / 2, 0.5 + share / 2])
    return sample.select(np.flatnonzero((low <= key) & (key <= high))[:MOST_ROWS])


def _design_effect(rows: Sample) -> tuple[float, bool]:
    """Σ c (c − d) / Σ c over distinct rows, and whether they lie on a grid.

    d is the count at the next step of y, and takes off the ties that rounding explains.
    """
    counts = rows.counts
    assert counts is not None
    if counts.max() == counts.min() == 1:
        return 1.0, False
    step, ratio = rounding(Screened.of(rows.y))
    y, step = (np.log(rows.y), np.log(ratio)) if ratio > 1 else (rows.y, step)
    is_next = np.abs(np.diff(y) - step) < step / 2
    for column in rows.covariates:
        is_next &= np.diff(column) == 0
    neighbours: Array = np.r_[0, counts[:-1] * is_next] + np.r_[counts[1:] * is_next, 0]
    if counts @ (neighbours > 0) > _ON_GRID * counts.sum() or rows.sizes is not None:
        return 1.0, True
    is_usual = counts < _PILE * np.median(counts)
    usual, neighbours = counts[is_usual], neighbours[is_usual]
    effect = float(usual @ (usual - neighbours / 2) / usual.sum())
    if usual.std() > usual.mean():  # Such uneven ties, as of fractions, are in the values.
        effect = float(np.quantile(usual, 0.1))
    return effect if effect > _NOTABLE else 1.0, False
