"""From an estimate to the result: heaviest first, checked, and in the caller's terms."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np

from unbraid.arrays import Array, Indices, to_dates
from unbraid.core import warnings
from unbraid.core.density import density_band
from unbraid.core.regression.checks import Checks
from unbraid.core.regression.estimate import CurveEstimate
from unbraid.core.regression.expectation import BACKGROUND
from unbraid.core.regression.rows import Frame, Rows
from unbraid.core.sample import Sample
from unbraid.options import RegressionOptions
from unbraid.results.density import Background, DensityTable
from unbraid.results.diagnostics import FitWarning, Meeting, Separation
from unbraid.results.record import Record
from unbraid.results.regression import RegressionFit, RowPreview

Pair = tuple[int, int]
_SURE = 0.95  # A meeting with less confidence than this is reported as ambiguous.
_PREVIEW_ROWS, _PREVIEW_STEPS = 2000, 1000
_R = TypeVar("_R", bound=Record)


def regression_fit(
    estimate: CurveEstimate, sample: Sample, frame: Frame, rows: Rows, options: RegressionOptions
) -> RegressionFit:
    count = len(estimate.weights)
    order = np.lexsort((estimate.curves.mean(axis=0), -estimate.weights.round(9)))
    estimate = _reordered(estimate, order)
    if rows.label is not None:
        rows = replace(rows, label=np.r_[np.argsort(order), -1][rows.label])
    checks, axis = Checks(estimate, frame, rows), _Axis(sample.x_is_time, frame)
    separations = checks.separations()
    blurred = _blurred(checks, separations)
    meetings = [
        meeting.model_copy(update={"confidence": 0.5}) if meeting.components in blurred else meeting
        for meeting in checks.meetings()
    ]
    strays = rows.counts @ (checks.at_rows.membership.sum(axis=0) < 0.5)
    strays += sample.size - rows.size - rows.repeats
    notes = list(_doubts(estimate, blurred, meetings, axis))
    notes += [warnings.outliers(strays)] if strays >= 0.5 else []
    notes += [warnings.repeated_rows(rows.repeats)] if rows.repeats else []
    notes += [warnings.missing_values(sample.dropped)] if sample.dropped else []
    closest = max(separations.values(), key=lambda s: (s.overlap, -s.ratio), default=None)
    uncertainty = estimate.uncertainty
    return RegressionFit(
        method=options.method,
        n_components=count,
        weights=estimate.weights,
        warnings=notes,
        weight_intervals=uncertainty and uncertainty.weight_intervals,
        names=[[*sample.label_names, *[None] * count][k] for k in order],
        n_rows=sample.size,
        densities=_density_table(estimate, options.grid_size),
        background=Background(
            rows=round(strays, 6),
            weight=estimate.stray_weight,
            centre=frame.y_centre,
            scale=BACKGROUND.scale * frame.y_scale,
        ),
        separation=closest and axis.dated(closest, "x"),
        candidates=estimate.candidates,
        settings=axis.dated(estimate.settings, "x0"),
        convergence=estimate.convergence,
        grid=axis.values(estimate.grid),
        curves=estimate.curves,
        standard_errors=uncertainty and uncertainty.errors,
        residual_freedom=uncertainty and uncertainty.freedom,
        bootstrap_maxima=uncertainty and uncertainty.maxima,
        local_weights=checks.weights.T,
        spread=checks.spread.T,
        noises=estimate.noises,
        support=axis.values(checks.support).tolist(),
        meetings=[axis.dated(meeting, "x", "start", "end") for meeting in meetings],
        preview=_preview(rows, frame, axis),
    )


class _Axis:
    """Values of x as the caller gave them: numbers or dates."""

    def __init__(self, is_time: bool, frame: Frame) -> None:
        self.is_time, self.span = is_time, frame.x_high - frame.x_low

    def values(self, x: Array | float) -> Any:
        return to_dates(x) if self.is_time else np.asarray(x)

    def dated(self, record: _R, *names: str) -> _R:
        given = {name: x for name in names if isinstance(x := getattr(record, name), float)}
        return record.model_copy(update={name: self.values(x).item() for name, x in given.items()})

    def text(self, x: Any) -> str:
        if self.is_time:
            unit = "D" if self.span > 4e6 else "m" if self.span > 3600 else "s"
            return str(to_dates(x).astype(f"datetime64[{unit}]")).replace("T", " ")
        return f"x = {round(x, 2 - int(np.floor(np.log10(self.span)))):.12g}"


def _reordered(estimate: CurveEstimate, order: Indices) -> CurveEstimate:
    def reorder(record: Any) -> Any:
        arrays = {f.name: getattr(record, f.name) for f in fields(record) if f.name != "grid"}
        arrays = {name: array for name, array in arrays.items() if isinstance(array, np.ndarray)}
        axes = {name: 0 if name == "weight_intervals" else -1 for name in arrays}
        return replace(record, **{name: arrays[name].take(order, axes[name]) for name in arrays})

    freedom = estimate.settings.degrees_of_freedom
    update = {"degrees_of_freedom": freedom and [freedom[k] for k in order]}
    rank = np.argsort(order).tolist()
    pair = estimate.needless_pair and sorted(rank[k] for k in estimate.needless_pair)
    reordered: CurveEstimate = reorder(estimate)
    return replace(
        reordered,
        needless_pair=(pair[0], pair[1]) if pair else None,
        close_calls=[({rank[k] for k in ks}, x, odds) for ks, x, odds in estimate.close_calls],
        noises=[estimate.noises[k] for k in order],
        settings=estimate.settings.model_copy(update=update),
        uncertainty=estimate.uncertainty and reorder(estimate.uncertainty),
    )


def _blurred(checks: Checks, separations: dict[Pair, Separation]) -> list[Pair]:
    """The pairs that the data cannot tell apart. Enough known labels can, or large groups."""
    label, needless = checks.rows.label, checks.estimate.needless_pair
    labelled = np.zeros(1) if label is None else np.bincount(label + 1, checks.rows.counts)
    known = set(np.flatnonzero(labelled[1:] >= 20).tolist())
    overlapping = (pair for pair, s in separations.items() if s.overlap > warnings.MOST_OVERLAP)
    pairs = {pair for pair in overlapping if not set(pair) <= known}
    if checks.rows.group is not None:
        at = checks.at_rows
        shared = at.mass @ at.membership.T / (at.mass.sum(axis=1)[:, None] + 1e-9)
        pairs = {pair for pair in pairs if max(shared[pair], shared[pair[::-1]]) > 0.05}
    return sorted(pairs | {needless} if needless else pairs)


def _doubts(
    estimate: CurveEstimate, blurred: list[Pair], meetings: list[Meeting], axis: _Axis
) -> Iterator[FitWarning]:
    """A warning for each thing in the estimate that is a guess."""
    count = len(estimate.weights)
    if estimate.needless_pair:
        yield warnings.fewer_components(count)
    if estimate.rival_count:
        yield warnings.uncertain_count(count, estimate.rival_count)
    yield from (warnings.not_separated(*pair) for pair in blurred)
    unsure = [m for m in meetings if m.confidence < _SURE and m.components not in blurred]
    for pair in sorted({meeting.components for meeting in unsure}):
        places = [axis.text(meeting.x) for meeting in unsure if meeting.components == pair]
        yield warnings.ambiguous_labels(*pair, places)
    if not estimate.convergence.converged:
        yield warnings.not_converged()


def _density_table(estimate: CurveEstimate, points: int) -> DensityTable:
    sizes = estimate.uncertainty.noise_rows if estimate.uncertainty else None
    shared = estimate.settings.noise == "shared"
    columns = []
    for k, noise in enumerate(estimate.noises[:1] if shared else estimate.noises):
        low, high = noise.quantile(np.array([0.002, 0.998]))
        grid = np.linspace(low - 0.1 * (high - low), high + 0.1 * (high - low), points)
        band = () if sizes is None else density_band(noise, sizes[k], grid)
        columns.append([_short(values) for values in (grid, noise.pdf(grid), *band)])
    table = np.transpose(columns * (len(estimate.noises) // len(columns)), (1, 2, 0))
    return DensityTable(**dict(zip(DensityTable.model_fields, table, strict=False)))


def _preview(rows: Rows, frame: Frame, axis: _Axis) -> RowPreview:
    few = rows.thinned(_PREVIEW_ROWS)
    x, y = (np.round(values * _PREVIEW_STEPS) / _PREVIEW_STEPS for values in (few.x, few.y))
    return RowPreview(x=axis.values(_short(frame.original_x(x))), y=_short(frame.original_y(y)))


def _short(values: Array) -> Array:
    """Values that are only drawn, with the digits that a picture needs; JSON is then brief."""
    width = np.ptp(np.quantile(values, [0.1, 0.9])) or np.abs(values).max() or 1.0
    return np.round(values, 4 - int(np.floor(np.log10(width))))
