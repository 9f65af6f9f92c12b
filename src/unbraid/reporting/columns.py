"""The fields of a fit of groups in several columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import isnan
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from unbraid.arrays import Array, Indices
from unbraid.diagnostics import warnings
from unbraid.diagnostics.overlap import MOST_OVERLAP
from unbraid.fitting.columns.em import State
from unbraid.fitting.columns.groups import ColumnsEstimate
from unbraid.fitting.columns.table import Table
from unbraid.fitting.valleys import is_known
from unbraid.model.joint import JointModel
from unbraid.options import MixtureOptions
from unbraid.reporting.common import Z, search_fields
from unbraid.reporting.groups import density_grid
from unbraid.results.columns import ColumnReport
from unbraid.results.density import Background, DensityTable
from unbraid.results.diagnostics import Separation, Settings

_PREVIEW_CELLS, _PREVIEW_ROWS = 10_000, 1500
_DIGITS = 9  # Of the preview's cells, which are only drawn.
_GRID = 101
_TILT = 1e-3  # In log odds: small enough for EM to answer in proportion.
_MOST_STEPS, _LEAST_GROWTH = 25, 0.02  # Of the steps in which that answer builds up.
_TILT_ROWS = 3000  # Enough to show what share of the information an overlap hides.


@dataclass(frozen=True)
class _Totals:
    """What one pass over all the rows gives."""

    strays: float
    log_likelihood: float
    means: Array  # (K, columns) of the cells that there are.
    sds: Array

    @classmethod
    def of(cls, model: JointModel, table: Table) -> Self:
        origin, widths = np.mean(table.ranges, axis=1), np.ptp(table.ranges, axis=1)
        strays, log_likelihood, sums = 0.0, 0.0, np.zeros((3, model.count, len(origin)))
        for rows, data in table.blocks(model):
            posterior, offsets = model.posterior(data), table.y[rows] - origin
            strays += float(data.counts @ (posterior.outlier_score > 0.5))
            log_likelihood += posterior.log_likelihood + float(data.counts @ data.log_jacobian)
            is_known = np.abs(offsets) <= widths
            offsets[~is_known] = 0
            sums += [posterior.mass @ power for power in (is_known, offsets, offsets**2)]
        means, squares = sums[1:] / np.maximum(sums[0], np.finfo(float).tiny)
        sds = np.sqrt(np.maximum(squares - means**2, 0))
        return cls(strays, log_likelihood, origin + means, sds)


def column_fields(
    estimate: ColumnsEstimate, table: Table, options: MixtureOptions
) -> dict[str, Any]:
    state, sample = estimate.state, table.sample
    fitted = state.model
    totals = _Totals.of(fitted, table)
    firsts = totals.means[:, fitted.family.places[0]]
    order = np.lexsort((firsts, -fitted.weights.round(9) * (options.order == "weight")))
    model, pairs = fitted.reordered(order), dict(_separations(state, order))
    doubts = [
        warnings.not_separated(*pair)
        for pair, apart in pairs.items()
        if apart.overlap > MOST_OVERLAP and not is_known(state.posterior, *order[list(pair)])
    ]
    strays = round(totals.strays * sample.design_effect, 6)
    columns = _columns(model, estimate, table)
    lead = int(np.argmax([columns[place].importance for place in model.family.places]))
    family, ends = model.family.columns[lead], columns[model.family.places[lead]].range
    marginals = model.marginals(lead)
    grids = np.array([density_grid(atoms, _GRID) for atoms in marginals])
    y = family.inverse(grids)
    density = np.exp([a.log_pdf(grid) for a, grid in zip(marginals, grids, strict=True)])
    finest = min(atoms.sigmas.min() for atoms in marginals)
    shown = table.y[table.draw(min(_PREVIEW_ROWS, _PREVIEW_CELLS // len(columns)))[0]]
    return search_fields(estimate, order, sample, strays, doubts) | {
        "method": "likelihood",
        "weights": model.weights,
        "weight_intervals": _weight_intervals(state, table)[order],
        "y_name": columns[model.family.places[lead]].name,
        "densities": DensityTable(grid=y.T, values=(density * family.slope(y)).T),
        "background": Background(
            rows=strays, weight=model.stray_weight, centre=np.mean(ends), scale=np.ptp(ends) / 2
        ),
        "separation": max(
            pairs.values(), key=lambda s: (round(s.overlap, 6), -s.ratio), default=None
        ),
        "settings": Settings(
            sigma=finest / family.slope(family.inverse(np.zeros(1)))[0],
            group_correlation=None if sample.group is None else 0.0,
            design_effect=sample.design_effect,
        ),
        **_criteria(state, totals.log_likelihood, sample.size),
        "parameters": model,
        "columns": columns,
        "means": totals.means[order],
        "sds": totals.sds[order],
        "preview": [
            [None if isnan(v) else float(f"{v:.{_DIGITS}g}") for v in row] for row in shown.tolist()
        ],
    }


def _columns(model: JointModel, estimate: ColumnsEstimate, table: Table) -> list[ColumnReport]:
    joint = model.family
    families = dict(zip(joint.places, joint.columns, strict=True))
    families |= {other.place: other.family for other in joint.unrelated}
    found = []
    for place, name in enumerate(table.names):
        fields: dict[str, Any] = {"role": estimate.roles[place], "range": table.ranges[place]}
        if family := families.get(place):
            fields |= {"scale": family.scale.name, "resolution": family.step}
        if place in joint.places and model.count > 1:
            fields["importance"] = _importance(model, joint.places.index(place))
        found.append(ColumnReport(name=name, **fields))
    return found


def _importance(model: JointModel, column: int) -> float:
    """With groups of equal weight, how often the column names the right one, beyond chance."""
    marginals = model.marginals(column)
    y = np.unique(np.concatenate([density_grid(atoms, _GRID) for atoms in marginals]))
    right = np.max([np.diff(atoms.cdf(y)) for atoms in marginals], axis=0).sum()
    return float(np.clip((right - 1) / (model.count - 1), 0, 1))


def _criteria(state: State, log_likelihood: float, size: float) -> dict[str, float]:
    """Beyond the rows and columns that the search saw, a parameter is charged as BIC does."""
    joint = state.prior.effective_parameters(state.moments)
    unrelated = sum(len(other.shape.parameters) - 1 for other in state.model.family.unrelated)
    occam = state.posterior.log_likelihood - state.evidence
    occam += (joint * np.log(size / state.problem.data.size) + unrelated * np.log(size)) / 2
    return {
        "log_likelihood": log_likelihood,
        "effective_parameters": joint + unrelated,
        "bic": (joint + unrelated) * np.log(size) - 2 * log_likelihood,
        "log_evidence": log_likelihood - occam,
    }


def _separations(state: State, order: Indices) -> Iterator[tuple[tuple[int, int], Separation]]:
    """The gap is Mahalanobis's distance, since the columns share no unit."""
    mass = state.posterior.mass[order]
    moments = [state.model.component(k).moments for k in order]
    for j, k in combinations(range(len(order)), 2):
        offset, pooled = moments[j][0] - moments[k][0], (moments[j][1] + moments[k][1]) / 2
        gap = np.sqrt(offset @ np.linalg.solve(pooled, offset))
        overlap = np.minimum(mass[j], mass[k]).sum() / mass[[j, k]].sum(axis=1).min()
        yield (j, k), Separation(gap=gap, ratio=gap, overlap=overlap)


def _weight_intervals(state: State, table: Table) -> Array:
    """Symmetric in log odds, whose variance is 1 / (n λ (1 − λ)) if all components are known.

    Overlap hides a share r of that information, and r is also the rate of EM. So a small tilt of
    the odds in every step builds up to 1 / (1 − r) times itself, as the variance does.
    """
    weights, sample = state.model.weights, table.sample
    if len(weights) == 1:
        return np.ones((1, 2))
    plain = [state.on(table.data(state.model.family, *table.draw(_TILT_ROWS)))]
    factors = np.ones(len(weights))
    for k in range(len(weights)):
        tilted, tilt = plain[0], np.exp(_TILT * (np.arange(len(weights)) == k))
        for step in range(1, _MOST_STEPS):
            if len(plain) == step:
                plain.append(plain[-1].stepped())
                plain[-2] = replace(plain[-2])  # Without the arrays over its rows.
            tilted = tilted.stepped()
            tilted = replace(tilted, model=tilted.model.reweighted(tilted.model.weights * tilt))
            factor = (_log_odds(tilted)[k] - _log_odds(plain[step])[k]) / _TILT
            growth, factors[k] = factor / factors[k] - 1, np.fmax(factor, factors[k])
            if step > 1 and not growth > _LEAST_GROWTH:
                break
    draws = sample.size
    if sample.group is not None:
        draws = len(np.unique(sample.group[sample.group >= 0])) + int(np.sum(sample.group < 0))
    weights = expit(_log_odds(state))
    errors = np.sqrt(factors / (draws * weights * (1 - weights)))
    return np.asarray(expit(logit(weights)[:, None] + np.outer(Z * errors, [-1, 1])))


def _log_odds(state: State) -> Array:
    return np.asarray(logit(state.model.weights.clip(1e-12, 1 - 1e-12)))
