"""Redrawing a curve through the rows that are clearly its own, across those that are not.

A light curve can leave its course to follow a heavier one, where nothing pulls it back.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from unbraid.arrays import Array, Mask
from unbraid.fitting.em import SEARCH_ORDERS, climb
from unbraid.fitting.moves.swaps import clarity
from unbraid.fitting.scoring import curve_rows, quadratic_of
from unbraid.fitting.solve import solve
from unbraid.fitting.state import State
from unbraid.model.data import Data
from unbraid.model.terms import Predictor, Spline, blocks, design

_STRICTNESS = 6  # The power of a row's clarity that is its say.
_SHARP = 5.0  # A spike bends this many times as much as is usual on its curve.
_MOVED = 1.0  # In standard deviations: a bridge that stays nearer is the same curve.
_ROUNDS = 4  # Of EM, before a trial is judged.


def bridged(state: State) -> Iterator[State]:
    """Refitted models with one curve bridged, the one that moves furthest first."""
    posterior, curves = state.posterior, state.model.curves
    assert curves is not None
    columns, say = design(curves.terms, posterior.data), clarity(posterior) ** _STRICTNESS
    say *= [~_spike(curves, own, posterior.data) for own in curves.coefficients]
    information, pull = (rows * say for rows in curve_rows(posterior))
    quadratic = quadratic_of(curves, posterior.data, information, pull)
    prior = state.solutions["curves"].prior.tuned(quadratic, SEARCH_ORDERS, corners=True)
    bridges = solve(quadratic, prior).coefficients
    moved = np.quantile(np.abs(bridges @ columns - posterior.heights) / posterior.sds, 0.98, axis=1)
    for k in np.argsort(-moved)[: np.sum(moved > _MOVED)]:
        coefficients = np.where(np.arange(state.count)[:, None] == k, bridges, curves.coefficients)
        model = replace(state.model, curves=replace(curves, coefficients=coefficients))
        yield climb(replace(state, model=model), _ROUNDS, rival=state.evidence)


def _spike(curves: Predictor, coefficients: Array, data: Data) -> Mask:
    """The rows near the sharpest bends of a curve, if they stand out."""
    near = np.zeros(len(data), dtype=bool)
    for term, block in zip(curves.terms, blocks(curves.terms), strict=True):
        if isinstance(term, Spline):
            bends = np.abs(coefficients[block])
            sharp = bends > max(_SHARP * np.median(bends), bends.max() / _SHARP)
            x = data.covariates[term.column]
            near |= np.interp(x, term.sites, np.convolve(sharp, np.ones(3))) > 0
    return near
