"""What each covariate does: as a table of coefficients, and as a function with a band."""

from collections.abc import Iterator

import numpy as np

from unbraid.arrays import DAY, Array, Mask, to_dates
from unbraid.fitting.frame import Frame
from unbraid.fitting.solve import Prior
from unbraid.model.covariance import Layout, curve_loadings, lengths
from unbraid.model.data import Data
from unbraid.model.terms import Level, Spline, blocks, columns
from unbraid.reporting.common import Report, Z
from unbraid.results.additive import Effect, Form
from unbraid.results.curves import Coefficient

_POINTS = 51
_NO_FREEDOM = 1e-3


def reference(frame: Frame) -> Array:
    """(1, covariates) each one's median or first level, in standard units."""
    medians = np.median(frame.x_quantiles.reshape(-1, len(frame.axes)), axis=0)
    return np.where([bool(axis.levels) for axis in frame.axes], 0, medians)[None]


def effects(report: Report, frame: Frame) -> Iterator[Effect]:
    prior = report.estimate.state.solutions["curves"].prior
    weights = report.estimate.state.solutions.get("log_weights")
    for j, axis in enumerate(frame.axes):
        places = (
            np.arange(len(axis.levels), dtype=np.float64)
            if axis.levels
            else np.linspace(0, 1, _POINTS)
        )
        values, errors = _contrasts(report, frame, j, places)
        is_present, is_curved, is_shared = _form(prior, j)
        grid = to_dates(axis.original(places)) if axis.is_time else axis.original(places)
        form: Form = "levels" if axis.levels else "curve" if is_curved.any() else "line"
        yield Effect(
            term=axis.name,
            form=form if is_present.any() else "absent",
            shared=is_shared,
            in_weights=weights is not None and bool(_form(weights.prior, j)[0].any()),
            grid=None if axis.levels else grid,
            levels=list(axis.levels) or None,
            values=values.T,
            standard_errors=errors.T,
        )


def coefficients(report: Report, frame: Frame) -> list[Coefficient]:
    """The intercept is at 0 for a number whose effect is a line, and otherwise at the reference."""
    model, root, prior = report.model, report.root, report.estimate.state.solutions["curves"].prior
    assert root is not None
    if frame.is_ordered and _form(prior, 0)[1].all():
        return []
    origin, found = reference(frame), []
    for j, axis in enumerate(frame.axes):
        is_present, is_curved, is_shared = _form(prior, j)
        if axis.levels:
            levels: list[str | None] = list(axis.levels[1:])
            values, errors = _contrasts(report, frame, j, np.arange(1.0, len(axis.levels)))
        elif not axis.is_log:
            unit = (DAY if axis.is_time else 1) / (axis.high - axis.low)
            levels = [None]
            values, errors = unit * np.array(_contrasts(report, frame, j, origin[0, j : j + 1] + 1))
            if not is_curved.any() and not axis.is_time:
                origin[0, j] = axis.standard(np.zeros(1))[0]
        else:
            continue
        for k in np.flatnonzero(is_present & ~is_curved)[: 1 if is_shared else None].tolist():
            rows = zip(levels, values[k], errors[k], strict=True)
            found += [
                _record(axis.name, level, None if is_shared else k, *own) for level, *own in rows
            ]
    family, at = model.family, Data.at(origin[:, 0] if frame.is_ordered else origin)
    heights = family.centre + family.unit * (
        model.heights(at) + model.spread(at) * model.noise_moments[0]
    )
    errors = family.unit * np.array(list(map(lengths, curve_loadings(model, root, at))))
    found[:0] = (
        _record("intercept", None, k, heights[k, 0], errors[k, 0]) for k in range(model.count)
    )
    # The rows say nothing of the coefficients of extra zeros.
    freedom = report.estimate.state.solutions["curves"].freedom
    return [c for c in found if c.component is None or freedom[c.component] > _NO_FREEDOM]


def _record(
    term: str, level: str | None, component: int | None, estimate: float, error: float
) -> Coefficient:
    return Coefficient(
        term=term,
        level=level,
        component=component,
        estimate=estimate,
        standard_error=error,
        lower=estimate - Z * error,
        upper=estimate + Z * error,
    )


def _form(prior: Prior, column: int) -> tuple[Mask, Mask, bool]:
    """Whether each component has an effect of this covariate, whether that is curved, and whether
    they all share it."""
    is_present, is_curved = np.zeros((2, len(prior.root)), dtype=bool)
    is_shared = len(prior.root) > 1
    for term, block in zip(prior.terms, blocks(prior.terms), strict=True):
        used = prior.root[:, block].any(axis=(1, 2))
        if term.column == column and not isinstance(term, Level) and used.any():
            is_present, is_curved = is_present | used, is_curved | (used & isinstance(term, Spline))
            is_shared &= bool(prior.shared[block].all())
    return is_present, is_curved, is_shared


def _contrasts(report: Report, frame: Frame, column: int, places: Array) -> tuple[Array, Array]:
    """(K, points) the change in each curve as one covariate moves from the reference to `places`,
    and its standard error."""
    model, root = report.model, report.root
    assert model.curves is not None and root is not None
    x = np.repeat(reference(frame), len(places) + 1, axis=0)
    x[1:, column] = places
    basis = columns(model.curves.terms, x)
    changes = model.family.unit * (basis[:, 1:] - basis[:, :1])
    errors = [lengths(changes.T @ root[block]) for block in Layout(model).curves]
    return model.curves.coefficients @ changes, np.array(errors)
