"""The panel that shows the noise around curves."""

import numpy as np
from matplotlib.axes import Axes

from unbraid.arrays import Array
from unbraid.display import style
from unbraid.display.palette import COLOURS, MUTED
from unbraid.results import RegressionResult


def draw_noise(axes: Axes, fit: RegressionResult) -> None:
    (_draw_linear if fit.settings.scale == "linear" else _draw_on_scale)(axes, fit)


def _draw_linear(axes: Axes, fit: RegressionResult) -> None:
    """Where the spread varies, its own panel gives the size, and this one only the shape."""
    table, is_shared = fit.densities, fit.settings.noise == "shared" and fit.n_components > 1
    is_shape = bool(fit.settings.varying_spread)
    units = np.array([noise.sd if is_shape else 1.0 for noise in fit.noises])
    title = "Noise, shared by all curves" if is_shared else "Noise"
    style.dress(axes, "sds from the curve" if is_shape else "distance from the curve", title=title)
    for k, unit in enumerate(units[:1] if is_shared else units):
        colour, distances = MUTED if is_shared else COLOURS[k], table.grid[:, k] / unit
        axes.plot(distances, table.values[:, k] * unit, color=colour, lw=1.5)
        if table.lower is not None and table.upper is not None:
            band = axes.fill_between(distances, table.lower[:, k] * unit, table.upper[:, k] * unit)
            band.set(color=colour, alpha=0.2, linewidth=0)
    tails = np.array([noise.quantile(np.array([0.005, 0.995])) for noise in fit.noises])
    peaks = (table.values if table.upper is None else table.upper).max(axis=0) * units
    _frame(axes, tails / units[:, None], peaks)


def _draw_on_scale(axes: Axes, fit: RegressionResult) -> None:
    """On the scale of the fit, where it is the same at every height."""
    model = fit.parameters
    is_shared = len(model.noises) == 1 and fit.n_components > 1
    title = "Noise, shared by all curves" if is_shared else "Noise"
    style.dress(axes, f"distance on the {fit.settings.scale} scale", title=title)
    noises = [model.noise(k).moved(scale=model.family.unit) for k in range(len(model.noises))]
    noises = [noise.moved(-noise.mean) for noise in noises]
    tails = np.array([noise.quantile(np.array([0.005, 0.995])) for noise in noises])
    distances = np.linspace(*style.padded(tails, 0.1), 400)
    densities = np.exp([noise.log_pdf(distances) for noise in noises])
    for density, colour in zip(densities, [MUTED] if is_shared else COLOURS, strict=False):
        axes.plot(distances, density, color=colour, lw=1.5)
    _frame(axes, tails, densities.max(axis=1))


def _frame(axes: Axes, tails: Array, peaks: Array) -> None:
    axes.set_xlim(style.padded(tails, 0.1))
    style.write_ticks(axes.xaxis, tails)
    axes.set_ylim(0, 1.05 * min(peaks.max(), 8 * peaks.min()))  # A spike may leave the panel.
    axes.set_yticks([])
