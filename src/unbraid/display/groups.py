"""The picture of a mixture: the histogram with each group's density, and membership below."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from unbraid.arrays import Array
from unbraid.display import style
from unbraid.display.membership import assign
from unbraid.display.palette import CAUTION, COLOURS, FAINT, INK, MUTED
from unbraid.display.rows import Rows
from unbraid.display.scatter import mark_outside
from unbraid.display.wording import SURE
from unbraid.results import MixtureResult

_MOST_RUG = 600


def draw_groups(figure: Figure, fit: MixtureResult, rows: Rows | None) -> None:
    edges, counts = fit.preview.edges, fit.preview.counts
    if rows is not None:
        counts = np.histogram(rows.y, edges, weights=rows.counts)[0].astype(float)
    has_choice = fit.n_components > 1
    figure.set_figheight(6 if has_choice else 4.6)
    layout = figure.add_gridspec(1 + has_choice, height_ratios=(4, 1)[: 1 + has_choice])
    axes = figure.add_subplot(layout[0])
    style.dress(axes, fit.y_name, "density")
    axes.set_xlim(style.padded(edges))
    style.write_ticks(axes.xaxis, edges)
    keys: list[Artist] = [style.component_key(fit, k) for k in range(fit.n_components)]
    keys += _draw_densities(axes, fit, bars=counts / (counts.sum() or 1) / np.diff(edges))
    if rows is not None:
        keys += _draw_rows(axes, fit, rows)
    if has_choice:
        keys += _draw_membership(figure.add_subplot(layout[1], sharex=axes), fit)
    style.add_legend(figure, keys)


def _points(axes: Axes, fit: MixtureResult) -> Array:
    """Values of y that span the axis and resolve the narrowest group."""
    return np.unique(np.r_[np.linspace(*axes.get_xlim(), 400), fit.densities.grid[::2].ravel()])


def _draw_densities(axes: Axes, fit: MixtureResult, bars: Array) -> list[Artist]:
    """Each density is scaled by its weight, so that together they should follow the bars."""
    table = fit.densities
    heights = table.values * fit.weights
    tallest = (heights if table.upper is None else table.upper * fit.weights).max()
    ceiling = min(max(bars.max(), tallest), 2 * bars.max() or np.inf)  # A spike may leave.
    axes.set_ylim(0, 1.14 * ceiling)
    keys: list[Artist] = [
        axes.stairs(bars, fit.preview.edges, fill=True, color=FAINT, label="rows")
    ]
    for k, (y, weight) in enumerate(zip(table.grid.T, fit.weights, strict=True)):
        axes.plot(y, heights[:, k], color=COLOURS[k], lw=2, zorder=4)
        if table.lower is not None and table.upper is not None:
            band = axes.fill_between(y, weight * table.lower[:, k], weight * table.upper[:, k])
            band.set(color=COLOURS[k], alpha=0.18, linewidth=0)
        peak = heights[:, k].argmax()
        style.add_badge(axes, k, y[peak], min(heights[peak, k], ceiling), lift=13)
    if table.lower is not None:
        keys.append(Patch(color=COLOURS[0], alpha=0.18, lw=0, label="95% band"))
    if fit.n_components > 1:
        y = _points(axes, fit)
        total = fit.component_pdf(y) @ fit.weights
        keys += axes.plot(y, total, "--", color=INK, lw=0.9, zorder=3, label="all groups")
    return keys


def _draw_rows(axes: Axes, fit: MixtureResult, rows: Rows) -> list[Artist]:
    """A tick for each row while there are few, and an arrowhead for those beyond the axis."""
    keys: list[Artist] = []
    low, high = axes.get_xlim()
    if len(rows.y) <= _MOST_RUG:
        labels = assign(fit, rows)[0]
        is_shown = (low <= rows.y) & (rows.y <= high)
        colours = [COLOURS[k] if k >= 0 else INK for k in labels[is_shown]]
        axes.vlines(rows.y[is_shown], 0, 0.025, colours, transform=axes.get_xaxis_transform(), lw=1)
        if (labels[is_shown] < 0).any():
            keys.append(Line2D([], [], color=INK, marker="|", ls="", label="stray"))
    outside = rows.y[(rows.y < low) | (rows.y > high)]
    return keys + mark_outside(axes, outside, np.zeros(len(outside)))


def _draw_membership(axes: Axes, fit: MixtureResult) -> list[Artist]:
    """The doubtful values are shaded."""
    style.dress(axes, title="Chance of belonging to each group")
    y = np.clip(_points(axes, fit), *fit.y_range)
    chances = fit.predict_proba(y)
    for own, colour in zip(chances.T, COLOURS, strict=False):
        axes.plot(y, own, color=colour, lw=1.5)
    for cut in fit.cut_points:
        axes.axvline(cut.y, color=MUTED, lw=0.8, ls=":")
    axes.set_ylim(-0.04, 1.04)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    is_doubtful = chances.max(axis=1) < SURE
    shade = axes.fill_between(y, 0, 1, is_doubtful, color=CAUTION, alpha=0.15, lw=0)
    shade.set_label(style.DOUBTFUL)
    return [shade] if is_doubtful.any() else []
