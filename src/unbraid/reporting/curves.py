"""The fields of a fit of curves."""

from typing import Any

import numpy as np

from unbraid.arrays import DAY, Array, to_dates
from unbraid.diagnostics import warnings
from unbraid.diagnostics.meetings import Course, meetings
from unbraid.diagnostics.overlap import overlaps, support
from unbraid.fitting.binning import spread_points, thinned
from unbraid.fitting.estimate import Estimate
from unbraid.fitting.frame import Frame
from unbraid.fitting.sample import Sample
from unbraid.model.covariance import curve_loadings, lengths
from unbraid.model.data import Data
from unbraid.model.model import Model
from unbraid.options import RegressionOptions
from unbraid.progress import Progress
from unbraid.reporting.bootstrap import bootstrap
from unbraid.reporting.common import Report, short
from unbraid.reporting.noises import shared_fields
from unbraid.results.diagnostics import SURE, FitWarning, Meeting
from unbraid.results.regression import RowPreview

_PREVIEW_ROWS, _PREVIEW_STEPS = 2000, 1000


def curve_fields(
    fitted: Estimate, sample: Sample, frame: Frame, options: RegressionOptions, progress: Progress
) -> dict[str, Any]:
    report = Report(*fitted.in_order(), sample, options, frame.axes)
    model = report.model
    posterior = report.posterior
    state = report.estimate.state
    family = frame.family
    is_even = options.method == "minimum_distance"  # As its own table is.
    grid = (
        np.linspace(0, 1, options.grid_size)
        if is_even
        else spread_points(frame.x_quantiles, options.grid_size)
    )
    places, ones = Data.at(grid), np.ones((model.count, len(grid)))
    curves = model.means(places)
    heights = model.heights(places)
    spread = model.spread(places) * ones

    def dated(standard: Array | float) -> Any:
        x = frame.axis.original(np.asarray(standard))
        return to_dates(x) if frame.axis.is_time else np.asarray(x)

    # Errors are on the scale of the link until they are reported.
    errors = slope_errors = np.zeros_like(heights)
    if report.root is not None:
        loadings = np.array(list(curve_loadings(model, report.root, places)))
        errors, slope_errors = lengths(loadings), lengths(np.gradient(loadings, grid, axis=1))
    resamples = maxima = None
    if options.bootstrap:
        resamples = bootstrap(
            fitted,
            report.order,
            lambda m: family.link(m.means(places)),
            options.bootstrap,
            progress,
        )
        # The model's own errors also allow for the bias of smoothing, which resampling cannot see.
        maxima, errors = resamples.maxima(resamples.errors), np.maximum(errors, resamples.errors)

    ends, (noise_means, noise_sds) = support(posterior), model.noise_moments
    means = heights + spread * noise_means
    sds = np.hypot(
        spread * np.hypot(noise_sds, model.subject_sd),
        family.grain(means, posterior.data.select(np.array([len(posterior.data) // 2]))),
    )
    closeness = overlaps(posterior, ends)
    blurred = report.blurred(closeness)
    known = errors * (report.root is not None)
    found = [
        Meeting(
            components=m.pair,
            x=dated(grid[m.closest]).item(),
            start=dated(grid[m.start]).item(),
            end=dated(grid[m.end]).item(),
            kind="cross" if m.crosses else "touch",
            confidence=0.5 if m.pair in blurred else m.confidence,
        )
        for m in meetings(Course(grid, means, sds, known, slope_errors, ends), posterior)
    ]
    doubts = [warnings.not_separated(*pair) for pair in blurred]
    doubts += _ambiguities([m for m in found if m.components not in blurred], frame)
    if family.scale.name != "linear":
        # In y's own units each noise is shown as it is midway along x, and the spread follows.
        spread = sds / family.slope(curves)
        spread /= spread[:, [len(grid) // 2]]
    freedom = state.solutions["curves"].freedom if state.solutions else None
    settings = {"x_scale": "log" if frame.axis.is_log else "linear"}
    if "x0" in fitted.tuning:
        settings["x0"] = (
            dated(frame.axis.standard(fitted.tuning["x0"])).item()
            if frame.axis.is_time
            else fitted.tuning["x0"]
        )
    closest = report.separation(closeness)
    assert posterior.data.x is not None
    return shared_fields(report, frame, grid[[len(grid) // 2]], doubts, resamples, **settings) | {
        "separation": closest
        and closest[0].model_copy(update={"x": dated(posterior.data.x[closest[1]]).item()}),
        "grid": dated(grid),
        "curves": curves.T,
        "standard_errors": (errors / family.slope(curves)).T if errors.any() else None,
        "residual_freedom": None if freedom is None else _residual_freedom(report, freedom),
        "bootstrap_maxima": maxima,
        "local_weights": (model.local_weights(places) * ones).T,
        "spread": spread.T,
        "support": dated(ends).tolist(),
        "meetings": found,
        "preview": _preview(posterior.data, model, dated),
    }


def _residual_freedom(report: Report, freedom: Array) -> Array:
    spare = report.posterior.mass.sum(axis=1) - freedom
    return np.asarray(
        np.maximum(spare if len(report.model.noises) > 1 else np.full(len(spare), spare.sum()), 2)
    )


def _ambiguities(found: list[Meeting], frame: Frame) -> list[FitWarning]:
    span = frame.axis.high - frame.axis.low

    def text(x: Any) -> str:
        if not frame.axis.is_time:
            digits = 2 - int(np.floor(np.log10(x if frame.axis.is_log else span)))
            return f"x = {round(x, digits):.12g}"
        is_clock = frame.axis.low >= 0 and frame.axis.high < DAY
        return str(
            x.strftime("%H:%M:%S" if is_clock else "%Y-%m-%d" + " %H:%M:%S" * (span < 45 * DAY))
        )

    unsure = [meeting for meeting in found if meeting.confidence < SURE]
    return [
        warnings.ambiguous_labels(*pair, [text(m.x) for m in unsure if m.components == pair])
        for pair in sorted({meeting.components for meeting in unsure})
    ]


def _preview(data: Data, model: Model, dated: Any) -> RowPreview:
    few, family = thinned(data, _PREVIEW_ROWS), model.family
    assert few.x is not None and bool(model.axes)
    x, y = (np.round(values * _PREVIEW_STEPS) / _PREVIEW_STEPS for values in (few.x, few.y))
    y = family.inverse(y) if few.events is None else family.rates(few)  # type: ignore[union-attr]
    is_even = not (model.axes[0].is_time or model.axes[0].is_log)
    return RowPreview(
        x=short(dated(x)) if is_even else dated(x),
        y=short(y) if family.scale.name == "linear" else y,
    )
