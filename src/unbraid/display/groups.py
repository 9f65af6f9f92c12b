"""The picture of a mixture: the histogram with each group's density, and membership below."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from unbraid.arrays import Array
from unbraid.display import style
from unbraid.display.membership import assign, posterior
from unbraid.display.palette import CAUTION, COLOURS, FAINT, INK, MUTED
from unbraid.display.previews import Groups, Lattice
from unbraid.display.rows import Rows
from unbraid.display.ruler import Ruler, from_frame
from unbraid.display.scatter import mark_outside
from unbraid.display.wording import is_counted, number, percent, plain, quantity
from unbraid.model.scale import Scale
from unbraid.results import MixtureResult
from unbraid.results.diagnostics import SURE

_MOST_RUG = 600
_SIZES = (np.arange(16) + 0.5) / 16  # The quantiles of exposure or trials that stand for all.
_TOTAL: dict[str, Any] = {"ls": "--", "color": INK, "lw": 0.9, "zorder": 3, "label": "all groups"}


@dataclass(frozen=True)
class _Histogram:
    """Heights are shares of the rows for each unit of the axis, so that equal areas are equal."""

    ruler: Ruler
    breaks: Array
    shares: Array

    @classmethod
    def of(cls, fit: MixtureResult, rows: Rows | None) -> Self:
        edges, counts, scale = fit.preview.edges, fit.preview.counts, fit.parameters.family.scale
        if is_counted(fit) and np.allclose(np.diff(edges), edges[1] - edges[0]):
            scale = Scale()
        bounds = np.where(np.isinf(scale.forward(np.array(fit.y_range))), fit.y_range, np.nan)
        ruler = Ruler.of(scale, np.r_[edges, bounds])
        # The outer bars also hold what a scale has no place for, and what lies past a limit.
        edges = np.r_[np.fmin(edges[0], bounds[0]), edges[1:-1], np.fmax(edges[-1], bounds[1])]
        if rows is not None:
            y = rows.y
            if fit.settings.limits:
                y = np.where(fit.in_range(y), y.clip(edges[0], edges[-1]), y)
            counts = np.histogram(y, edges, weights=rows.counts)[0].astype(float)
        return cls(ruler, edges, counts / (counts.sum() or 1))

    @property
    def edges(self) -> Array:
        """As they are drawn."""
        return self.ruler.place(self.breaks)

    @property
    def widths(self) -> Array:
        return np.diff(self.ruler.scale.forward(self.edges))

    @property
    def middles(self) -> Array:
        scale = self.ruler.scale
        return scale.inverse(scale.forward(self.edges[:-1]) + self.widths / 2)

    def bar_of(self, y: float) -> int:
        return int(self.edges[1:-1].searchsorted(y, "right"))


def draw_groups(figure: Figure, fit: MixtureResult, rows: Rows | None) -> None:
    has_choice = fit.n_components > 1
    figure.set_figheight(6 if has_choice else 4.6)
    layout = figure.add_gridspec(1 + has_choice, height_ratios=(4, 1)[: 1 + has_choice])
    axes = figure.add_subplot(layout[0])
    bars = _Histogram.of(fit, rows)
    keys = _draw_histogram(axes, fit, bars, rows)
    if has_choice:
        keys += _draw_membership(figure.add_subplot(layout[1], sharex=axes), fit, bars)
    style.add_legend(figure, keys)


def draw_main(axes: Axes, fit: MixtureResult, rows: Rows | None) -> list[Artist]:
    """Draw the histogram and the densities, and return the legend's keys."""
    return _draw_histogram(axes, fit, _Histogram.of(fit, rows), rows)


def _draw_histogram(
    axes: Axes, fit: MixtureResult, bars: _Histogram, rows: Rows | None
) -> list[Artist]:
    points = Groups.of(fit).points
    ruler, heights = bars.ruler, bars.shares / bars.widths
    per = "" if ruler.scale.name == "linear" else f" on the {ruler.scale.name} scale"
    style.dress(axes, quantity(fit), f"density{per}")
    ruler.lay(axes, "x")
    keys: list[Artist] = [style.component_key(fit, k) for k in range(fit.n_components)]
    keys.append(axes.stairs(heights, bars.edges, fill=True, color=FAINT, label="rows"))
    spread = [k for k, point in enumerate(points) if point is None]
    if is_counted(fit):
        peaks, more = _draw_counts(axes, fit, bars, spread, rows)
    else:
        peaks, more = _draw_densities(axes, fit, ruler, spread)
    piles = [y for y in (*points, *(fit.settings.limits or ())) if y is not None]
    usual = np.delete(heights, [bars.bar_of(y) for y in piles]).max(initial=0) or heights.max()
    tallest = max((height for _, height in peaks.values()), default=0)
    ceiling = min(max(usual, tallest, min(heights.max(), 1.5 * usual)), 2 * usual or np.inf) or 1
    axes.set_ylim(0, 1.14 * ceiling)  # A spike or a pile may leave the panel.
    for k, point in enumerate(points):
        if point is not None:
            peaks[k] = ruler.place(np.array([point]))[0], ceiling
            axes.vlines(peaks[k][0], 0, ceiling, color=COLOURS[k], lw=3, zorder=4)
        style.add_badge(axes, k, peaks[k][0], min(peaks[k][1], ceiling), lift=13)
    for bar in np.flatnonzero(heights > 1.14 * ceiling):
        side = 1 if bar < len(heights) / 2 else -1
        note = axes.annotate(
            f"{percent(bars.shares[bar])} of rows", (bars.edges[bar + (side > 0)], 0.97 * ceiling),
            (6 * side, 0), textcoords="offset points", ha="left" if side > 0 else "right", va="top",
        )  # fmt: skip
        note.set(size=8, color=MUTED, path_effects=style.HALO, zorder=5, in_layout=False)
    keys += more + style.mark_limits(axes.axvline, fit)
    return keys + ([] if rows is None else _draw_rows(axes, fit, rows, ruler))


Peaks = dict[int, tuple[float, float]]  # The top of each group's line.


def _points(axes: Axes, fit: MixtureResult) -> Array:
    """Values of y that span the axis and resolve the narrowest group."""
    even = from_frame(axes.xaxis, np.linspace(0, 1, 400))
    return np.unique(np.r_[even, fit.densities.grid[::2].ravel()].clip(even[0], even[-1]))


def _draw_densities(
    axes: Axes, fit: MixtureResult, ruler: Ruler, groups: list[int]
) -> tuple[Peaks, list[Artist]]:
    """Each density is scaled by its weight, so that together they should follow the bars."""
    table, peaks = fit.densities, {}
    keys: list[Artist] = []
    for k in groups:
        y = table.grid[:, k]
        factor = fit.weights[k] / ruler.scale.slope(y)
        heights = factor * table.values[:, k]
        axes.plot(y, heights, color=COLOURS[k], lw=2, zorder=4)
        if table.lower is not None and table.upper is not None:
            band = axes.fill_between(y, factor * table.lower[:, k], factor * table.upper[:, k])
            band.set(color=COLOURS[k], alpha=0.18, linewidth=0)
            keys = [Patch(color=COLOURS[0], alpha=0.18, lw=0, label="95% band")]
        peaks[k] = np.clip(y[heights.argmax()], ruler.low, ruler.high), heights.max()
    if len(groups) > 1:
        y = _points(axes, fit)
        total = fit.component_pdf(y)[:, groups] @ fit.weights[groups]
        keys += axes.plot(y, total / ruler.scale.slope(y), **_TOTAL)
    return peaks, keys


def _draw_counts(
    axes: Axes, fit: MixtureResult, bars: _Histogram, groups: list[int], rows: Rows | None
) -> tuple[Peaks, list[Artist]]:
    """The height that each group is expected to give each bar, at the sizes of these rows."""
    sizes, smooth = np.array([fit.typical_size]), bool(fit.exposure_name or fit.trials_name)
    if rows is not None and rows.sizes is not None and np.isfinite(rows.sizes).any():
        sizes = np.nanquantile(rows.sizes, _SIZES, method="lower")
        smooth = len(np.unique(sizes)) > len(sizes) / 2
    lattices = (Lattice.of(fit, size) for size in sizes)
    chances = np.mean([own.between(bars.breaks, smooth=smooth) for own in lattices], axis=0)
    heights, y = chances * fit.weights / bars.widths[:, None], bars.middles
    for k in groups:
        axes.plot(y, heights[:, k], ".-", color=COLOURS[k], lw=1.5, zorder=4)
    peaks = {k: (y[heights[:, k].argmax()], heights[:, k].max()) for k in groups}
    return peaks, [*axes.plot(y, heights.sum(axis=1), **_TOTAL)] if len(groups) > 1 else []


def _draw_rows(axes: Axes, fit: MixtureResult, rows: Rows, ruler: Ruler) -> list[Artist]:
    """A tick for each row while there are few, and an arrowhead for those beyond the axis."""
    keys: list[Artist] = []
    y, (low, high) = ruler.place(rows.y), axes.get_xlim()
    if len(y) <= _MOST_RUG:
        labels = assign(fit, rows)[0]
        is_shown = (low <= y) & (y <= high)
        colours = [COLOURS[k] if k >= 0 else INK for k in labels[is_shown]]
        axes.vlines(y[is_shown], 0, 0.025, colours, transform=axes.get_xaxis_transform(), lw=1)
        if (labels[is_shown] < 0).any():
            keys.append(Line2D([], [], color=INK, marker="|", ls="", label="stray"))
    outside = y[(y < low) | (y > high)]
    return keys + mark_outside(axes, outside, np.zeros(len(outside)))


def _draw_membership(axes: Axes, fit: MixtureResult, bars: _Histogram) -> list[Artist]:
    """The doubtful values are shaded."""
    style.dress(axes, title="Chance of belonging to each group")
    if size := fit.exposure_name or fit.trials_name:
        at = f"at {plain(size, 20)} = {number(fit.typical_size)}"
        axes.set_xlabel(at, color=MUTED, size=8, loc="right", **style.LITERAL)
    y = Lattice.of(fit, fit.typical_size).rates if is_counted(fit) else _points(axes, fit)
    y = y[(bars.breaks[0] <= y) & (y <= bars.breaks[-1])]
    chances, y = posterior(fit, Rows(y, y)).probabilities, bars.ruler.place(y)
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
