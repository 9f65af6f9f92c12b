"""The picture of a regression: rows and curves above; noise, weights and spread below."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from unbraid.arrays import Array, Mask
from unbraid.display import style
from unbraid.display.membership import assign
from unbraid.display.noise import draw_noise
from unbraid.display.palette import COLOURS, FAINT, INK, MARKERS, MUTED
from unbraid.display.previews import preview
from unbraid.display.rows import Rows
from unbraid.display.ruler import Ruler, to_frame
from unbraid.display.scatter import MOST_DOTS, draw_rows
from unbraid.display.timeline import place, show_dates
from unbraid.display.wording import is_clock, is_counted, quantity
from unbraid.model.scale import Scale
from unbraid.results import RegressionResult
from unbraid.results.diagnostics import SURE

_WIDE_RANGE = 30  # Counts whose curves span this factor are drawn on a log axis.


def draw_curves(figure: Figure, fit: RegressionResult, rows: Rows | None) -> None:
    panels: list[Callable[[Axes, RegressionResult], None]] = []
    if not is_counted(fit):
        panels.append(draw_noise)
    if fit.settings.varying_weights:
        panels.append(_draw_weights)
    if fit.settings.varying_spread:
        panels.append(_draw_spread)
    count = len(panels)
    if figure.get_figwidth() < style.WIDE or not count:
        figure.set_figheight(4.6 + 1.4 * count)
        layout = figure.add_gridspec(1 + count, height_ratios=(4, *[1] * count))
    else:
        figure.set_figheight(7)
        layout = figure.add_gridspec(2, count, height_ratios=(3.4, 1), hspace=0.05)
    keys = draw_main(figure.add_subplot(layout[0, :]), fit, rows)
    for cell, draw in enumerate(panels, start=layout.ncols):
        draw(figure.add_subplot(layout[cell]), fit)
    style.add_legend(figure, keys)


def draw_main(axes: Axes, fit: RegressionResult, rows: Rows | None) -> list[Artist]:
    """Draw the rows and curves, and return the legend's keys."""
    if rows is None:
        rows = preview(fit)
        if fit.n_rows > len(rows.y):
            style.add_remark(axes, f"dots: a sample of {len(rows.y):,} rows")
    style.dress(axes, fit.x_name, quantity(fit))
    _set_x_axis(axes, fit, most_ticks=5 if style.is_narrow(axes) else 10)
    ruler = _y_ruler(fit, rows)
    ruler.lay(axes, "y")
    keys: list[Artist] = [style.component_key(fit, k, MARKERS[k]) for k in range(fit.n_components)]
    keys += _draw_bands(axes, fit, ruler) + _draw_lines(axes, fit, ruler.place(fit.curves), width=2)
    keys += draw_rows(axes, fit, rows, ruler) + _mark_unsure_meetings(axes, fit)
    keys += style.mark_limits(axes.axhline, fit)
    _number_curves(axes, fit, ruler.place(fit.curves))
    return keys


def _has_data(fit: RegressionResult) -> Mask:
    """(points, K) where each curve has data, out to the next grid point."""
    grid = place(fit.grid)
    ends = place([end for span in fit.support for end in span])
    has_data = (ends[::2] < np.r_[grid[1:], np.inf][:, None]) & (
        np.r_[-np.inf, grid[:-1]][:, None] < ends[1::2]
    )
    return np.asarray(has_data | ~has_data.any(axis=0))


def _set_x_axis(axes: Axes, fit: RegressionResult, most_ticks: int) -> None:
    Ruler.of(Scale(fit.settings.x_scale or "linear"), place(fit.grid)).lay(
        axes, "x", 0.02, most_ticks
    )
    if fit.x_is_time:
        show_dates(axes, most_ticks, is_clock(fit))


def _y_ruler(fit: RegressionResult, rows: Rows) -> Ruler:
    """Room for the curves and their rows, but not for strays or the far end of a heavy tail."""
    has_data, scale = _has_data(fit), replace(fit.parameters.family.scale, circle=None)
    heights = fit.curves[has_data]
    if len(rows.y) > MOST_DOTS:
        every = len(rows.y) // MOST_DOTS + 1
        rows = replace(rows, group=None, label=None).block(slice(None, None, every))
    y = rows.y[assign(fit, rows)[0] >= 0]
    if not is_counted(fit):
        bulk = np.concatenate([fit.quantile(fit.grid, p)[has_data] for p in (0.02, 0.98)])
        links, bulk = scale.forward(y), scale.forward(bulk)
        low, high = style.padded(bulk[np.isfinite(bulk)], 0.4)
        y = y[np.isinf(links) | ((low <= links) & (links <= high))]
    elif scale.name == "logit" or heights.max() < _WIDE_RANGE * max(
        heights.min(), y[y > 0].min(initial=np.inf)
    ):
        scale = Scale()
    if scale.name != "linear" and (y > 0).any():  # A curve of zeros is drawn with them.
        least = y[y > 0].min()
        heights = np.where(heights < least / _WIDE_RANGE, 0, heights)
    return Ruler.of(scale, np.r_[heights, y])


def _draw_lines(axes: Axes, fit: RegressionResult, table: Array, width: float) -> list[Artist]:
    """Column k of `table` against x: solid where curve k has data, and dotted elsewhere."""
    grid, has_data = place(fit.grid), _has_data(fit)
    for values, is_solid, colour in zip(table.T, has_data.T, COLOURS, strict=False):
        if not is_solid.all():
            axes.plot(grid, values, ":", color=colour, lw=1, alpha=0.6)
        (line,) = axes.plot(grid[is_solid], values[is_solid], color=colour, lw=width)
        line.set(path_effects=style.HALO, zorder=4)
    key = Line2D([], [], color=MUTED, ls=":", lw=1, label="no data here")
    return [key] if has_data.mean(axis=0).min() < 0.97 else []


def _draw_bands(axes: Axes, fit: RegressionResult, ruler: Ruler) -> list[Artist]:
    if fit.standard_errors is None:
        return []
    is_simultaneous = fit.bootstrap_maxima is not None
    lower, upper = map(ruler.place, fit.band(fit.grid, simultaneous=is_simultaneous))
    grid = place(fit.grid)
    for k, own in enumerate(_has_data(fit).T):
        band = axes.fill_between(grid[own], lower[own, k], upper[own, k])
        band.set(color=COLOURS[k], alpha=0.22, linewidth=0, zorder=3)
    return [Patch(color=FAINT, label="95% joint band" if is_simultaneous else "95% band")]


def _unsure_meetings(fit: RegressionResult) -> list[tuple[float, float, float]]:
    """The x, y and confidence of each."""
    return [
        (place([m.x])[0], fit.predict([m.x])[0, m.components].mean(), m.confidence)
        for m in fit.meetings
        if m.confidence < SURE
    ]


def _mark_unsure_meetings(axes: Axes, fit: RegressionResult) -> list[Artist]:
    if not (unsure := _unsure_meetings(fit)):
        return []
    x, y, _ = zip(*unsure, strict=True)
    ring = {"color": INK, "marker": "o", "mfc": "none", "mew": 1.4, "ls": ""}
    axes.add_line(Line2D(x, y, ms=24, zorder=5)).set(**ring)
    for across, up, confidence in unsure:
        text, point = f"{confidence:.0%} sure", (across, up)
        note = axes.annotate(text, point, (0, 17), textcoords="offset points", ha="center")
        note.set(size=8, color=INK, path_effects=style.HALO, zorder=7, in_layout=False)
    key = Line2D([], [], ms=10, label="unsure crossing")
    key.set(**ring)
    return [key]


def _number_curves(axes: Axes, fit: RegressionResult, curves: Array) -> None:
    """Put each curve's number where it is farthest from the other curves and marks."""
    grid, has_data = place(fit.grid), _has_data(fit)
    across = to_frame(axes.xaxis, grid)
    up = to_frame(axes.yaxis, curves.ravel()).reshape(curves.shape)
    x, y, _ = np.reshape(_unsure_meetings(fit), (-1, 3)).T
    taken = list(zip(to_frame(axes.xaxis, x), to_frame(axes.yaxis, y), strict=True))
    for k in range(fit.n_components):
        gaps = np.where(has_data, np.abs(up - up[:, [k]]), np.inf)
        room = np.delete(gaps, k, axis=1).min(axis=1, initial=0.25)
        for other_x, other_y in taken:
            room = np.minimum(room, np.hypot(across - other_x, up[:, k] - other_y) / 3)
        own = np.flatnonzero(has_data[:, k])
        own = own[len(own) // 12 : len(own) - len(own) // 12]
        best = own[np.argmax(room[own] + 1e-3 * across[own])]
        taken.append((across[best], up[best, k]))
        style.add_badge(axes, k, grid[best], curves[best, k])


def _draw_weights(axes: Axes, fit: RegressionResult) -> None:
    style.dress(axes, fit.x_name, title="Share of rows")
    _set_x_axis(axes, fit, most_ticks=5)
    _draw_lines(axes, fit, fit.local_weights, width=1.5)
    axes.set_ylim(-0.04, 1.04)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_spread(axes: Axes, fit: RegressionResult) -> None:
    sds = fit.spread * [noise.sd for noise in fit.noises]
    style.dress(axes, fit.x_name, title="Noise sd")
    _set_x_axis(axes, fit, most_ticks=5)
    if fit.n_components > 1 and np.allclose(sds / sds[:, :1], 1):
        axes.plot(place(fit.grid), sds[:, 0], color=MUTED, lw=1.5)
    else:
        _draw_lines(axes, fit, sds, width=1.5)
    axes.set_ylim(0, 1.1 * sds[_has_data(fit)].max())
    style.write_ticks(axes.yaxis, np.array(axes.get_ylim()))
