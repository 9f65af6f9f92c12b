"""The fields of a fit of curves."""

from functools import partial
from typing import Any

import numpy as np

from unbraid.arrays import Array, to_dates
from unbraid.diagnostics import warnings
from unbraid.diagnostics.meetings import SURE, Course, meetings
from unbraid.diagnostics.overlap import overlaps, support
from unbraid.fitting.binning import spread_points, thinned
from unbraid.fitting.estimate import Estimate
from unbraid.fitting.frame import Frame
from unbraid.fitting.sample import Sample
from unbraid.fitting.state import Part
from unbraid.model.covariance import Layout, lengths, noise_loadings
from unbraid.model.data import Data
from unbraid.model.model import Model
from unbraid.model.shape import Atoms
from unbraid.model.terms import columns
from unbraid.options import RegressionOptions
from unbraid.progress import Progress
from unbraid.reporting.bootstrap import bootstrap
from unbraid.reporting.common import Report, root_band, short
from unbraid.results.density import Density, DensityTable
from unbraid.results.diagnostics import FitWarning, Meeting
from unbraid.results.regression import RowPreview

_PREVIEW_ROWS, _PREVIEW_STEPS = 2000, 1000
_DAY = 86_400


def curve_fields(
    fitted: Estimate, sample: Sample, frame: Frame, options: RegressionOptions, progress: Progress
) -> dict[str, Any]:
    report = Report(*fitted.heaviest_first(), sample, options, frame.axis)
    model, posterior, state, family = (
        report.model,
        report.posterior,
        report.estimate.state,
        frame.family,
    )
    is_even = options.method == "minimum_distance"  # As its own table is.
    grid = (
        np.linspace(0, 1, options.grid_size)
        if is_even
        else spread_points(frame.x_quantiles, options.grid_size)
    )
    places, ones = Data.at(grid), np.ones((model.count, len(grid)))
    curves, heights, spread = (
        model.means(places),
        model.heights(places),
        model.spread(places) * ones,
    )

    def dated(standard: Array | float) -> Any:
        x = frame.axis.original(np.asarray(standard))
        return to_dates(x) if frame.axis.is_time else np.asarray(x)

    # Errors are on the scale of the link until they are reported.
    errors, slope_errors = _errors(report, grid, heights, spread)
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
    inside = frame.contains(sample)
    outside = sample.select(~inside)
    if (repeats := sample.size - outside.size - posterior.data.size) > 1e-6 * sample.size:
        doubts.append(warnings.repeated_rows(repeats * sample.design_effect))
    strays = posterior.data.counts @ (posterior.outlier_score > 0.5) + report.strays_among(outside)

    # In y's own units, each noise is shown as it is midway along x, and the spread follows.
    middle = len(grid) // 2
    typical = np.ones(model.count) if family.scale.name == "linear" else spread[:, middle]
    noises = [
        _centred(report, model.noise(k), heights[k, middle], typical[k]) for k in range(model.count)
    ]
    if family.scale.name != "linear":
        spread = sds / family.slope(curves)
        spread /= spread[:, [middle]]
    freedom = state.solutions["curves"].freedom if state.solutions else None
    settings = {
        "x_scale": "log" if frame.axis.is_log else "linear",
        "noise": "separate" if Part.NOISES in state.parts else "shared",
        "varying_weights": Part.WEIGHTS in state.parts,
        "varying_spread": Part.SPREAD in state.parts,
        "degrees_of_freedom": None if freedom is None else freedom.tolist(),
    }
    if "x0" in fitted.tuning:
        settings["x0"] = (
            dated(frame.axis.standard(fitted.tuning["x0"])).item()
            if frame.axis.is_time
            else fitted.tuning["x0"]
        )
    closest = report.separation(closeness)
    assert posterior.data.x is not None
    return report.fields(float(strays), doubts, resamples, **settings) | {
        "densities": _density_table(report, noises, heights[:, middle], typical),
        "separation": closest
        and closest[0].model_copy(update={"x": dated(posterior.data.x[closest[1]]).item()}),
        "grid": dated(grid),
        "curves": curves.T,
        "standard_errors": (errors / family.slope(curves)).T if errors.any() else None,
        "residual_freedom": None if freedom is None else _residual_freedom(report, freedom),
        "bootstrap_maxima": maxima,
        "local_weights": (model.local_weights(places) * ones).T,
        "spread": spread.T,
        "noises": [Density.of(noise) for noise in noises],
        "support": dated(ends).tolist(),
        "meetings": found,
        "preview": _preview(posterior.data, model, dated),
    }


def _errors(report: Report, grid: Array, heights: Array, spread: Array) -> tuple[Array, Array]:
    """(K, points) of each mean and of its slope. A mean is its curve plus its noise's mean."""
    model, root, family = report.model, report.root, report.model.family
    if root is None:
        return np.zeros_like(heights), np.zeros_like(heights)
    assert model.curves is not None

    def mean(height: Array, spread: Array, noise: Atoms) -> Array:
        return family.link(family.mean(height, spread, noise))

    basis, layout, errors = columns(model.curves.terms, grid).T, Layout(model), []
    for k in range(model.count):
        height, scale = np.median([heights[k], spread[k]], axis=1)[:, None]
        of_noise = noise_loadings(model, root, k, partial(mean, height, scale))
        loadings = basis @ root[layout.curves[k]] + (spread[k] / scale)[:, None] * of_noise
        if model.log_spread is not None:
            of_logs = (
                columns(model.log_spread.terms, grid).T
                @ root[layout.spreads[k % len(model.noises)]]
            )
            loadings += (spread[k] * model.noise(k).mean)[:, None] * of_logs
        errors.append([lengths(loadings), lengths(np.gradient(loadings, grid, axis=0))])
    return np.array(errors)[:, 0], np.array(errors)[:, 1]


def _residual_freedom(report: Report, freedom: Array) -> Array:
    spare = report.posterior.mass.sum(axis=1) - freedom
    return np.asarray(
        np.maximum(spare if len(report.model.noises) > 1 else np.full(len(spare), spare.sum()), 2)
    )


def _centred(report: Report, noise: Atoms, height: float, spread: float) -> Atoms:
    atoms = report.in_own_units(noise, height, spread)
    return atoms.moved(-atoms.mean)


def _density_table(
    report: Report, noises: list[Atoms], heights: Array, spreads: Array
) -> DensityTable:
    tables: list[list[Array]] = []
    is_shared = len(report.model.noises) == 1 and report.model.family.scale.name == "linear"
    for k, noise in enumerate(noises[:1] if is_shared else noises):
        low, high = noise.quantile(np.array([0.002, 0.998]))
        y = np.linspace(low - (high - low) / 10, high + (high - low) / 10, report.options.grid_size)
        table = [y, np.exp(noise.log_pdf(y))]
        if report.root is not None:

            def root_density(other: Atoms, k: int = k, y: Array = y) -> Array:
                atoms = _centred(report, other, heights[k], spreads[k])
                if report.model.log_spread is not None:  # The scale is then the spread's affair.
                    atoms = atoms.moved(scale=noises[k].sd / atoms.sd)
                return np.exp(atoms.log_pdf(y) / 2)

            table += root_band(
                table[1], lengths(noise_loadings(report.model, report.root, k, root_density))
            )
        tables.append([short(values) for values in table])
    stacked = np.transpose(tables * (len(noises) // len(tables)), (1, 2, 0))
    return DensityTable(**dict(zip(DensityTable.model_fields, stacked, strict=False)))


def _ambiguities(found: list[Meeting], frame: Frame) -> list[FitWarning]:
    span = frame.axis.high - frame.axis.low

    def text(x: Any) -> str:
        if not frame.axis.is_time:
            digits = 2 - int(np.floor(np.log10(x if frame.axis.is_log else span)))
            return f"x = {round(x, digits):.12g}"
        is_clock = frame.axis.low >= 0 and frame.axis.high < _DAY
        return str(
            x.strftime("%H:%M:%S" if is_clock else "%Y-%m-%d" + " %H:%M:%S" * (span < 45 * _DAY))
        )

    unsure = [meeting for meeting in found if meeting.confidence < SURE]
    return [
        warnings.ambiguous_labels(*pair, [text(m.x) for m in unsure if m.components == pair])
        for pair in sorted({meeting.components for meeting in unsure})
    ]


def _preview(data: Data, model: Model, dated: Any) -> RowPreview:
    few, family = thinned(data, _PREVIEW_ROWS), model.family
    assert few.x is not None and model.axis is not None
    x, y = (np.round(values * _PREVIEW_STEPS) / _PREVIEW_STEPS for values in (few.x, few.y))
    y = family.inverse(y) if few.events is None else family.rates(few)  # type: ignore[union-attr]
    is_even = not (model.axis.is_time or model.axis.is_log)
    return RowPreview(
        x=short(dated(x)) if is_even else dated(x),
        y=short(y) if family.scale.name == "linear" else y,
    )
