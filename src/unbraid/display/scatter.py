"""Rows coloured by their curve: as dots while they can be told apart, and then as a cloud."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from unbraid.arrays import Array, Column, Indices, Mask, read_categories
from unbraid.display.membership import assign, posterior
from unbraid.display.palette import COLOURS, INK, MARKERS, MUTED
from unbraid.display.rows import BLOCK, Rows
from unbraid.display.ruler import Ruler, from_frame, to_frame
from unbraid.display.style import DOUBTFUL, is_narrow
from unbraid.display.timeline import from_axis, to_axis
from unbraid.results import RegressionResult

MOST_DOTS = 30_000
_MOST_VECTOR_DOTS = 500  # Beyond this, a bitmap of the dots keeps an SVG small.
_MOST_SUBJECTS = 300  # More lines would hide the dots.
_CELLS = (260, 480)  # The cloud's rows and columns.


def draw_rows(axes: Axes, fit: RegressionResult, rows: Rows, ruler: Ruler) -> list[Artist]:
    """Draw within the limits that `axes` has, and return the legend's keys for any odd rows."""
    x, y = to_axis(rows.x, fit.x_is_time), ruler.place(rows.y)
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    is_known = np.isfinite(x) & np.isfinite(y)
    is_inside = (left <= x) & (x < right) & (bottom <= y) & (y < top)
    if len(x) <= MOST_DOTS:
        assigned, is_shown = assign(fit, rows), is_known & is_inside
        keys = draw_dots(axes, fit.n_components, x, y, rows.counts, assigned, is_shown)
        if rows.group is not None:
            keys += _join_subjects(axes, x, y, rows.group, np.where(is_shown, assigned[0], -1))
    else:
        keys = _draw_cloud(axes, fit, ruler, _count_cells(axes, x, y, rows, is_known & is_inside))
    is_outside = is_known & ~is_inside
    return keys + mark_outside(axes, x[is_outside], y[is_outside])


def mark_outside(axes: Axes, x: Array, y: Array) -> list[Artist]:
    """An arrowhead on the frame for each row beyond it, so that no stray stretches the axes."""
    if not len(x):
        return []
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    frame = np.column_stack([to_frame(axes.xaxis, x), to_frame(axes.yaxis, y)])
    sides = {"<": x < left, ">": x >= right, "v": y < bottom, "^": y >= top}
    for marker, is_beyond in sides.items():
        places = np.unique(frame[is_beyond][:MOST_DOTS].clip(0, 1).round(2), axis=0)
        (marks,) = axes.plot(*places.T, marker, color=MUTED, ms=4, transform=axes.transAxes)
        marks.set(clip_on=False, zorder=3, in_layout=False)
    return [Line2D([], [], color=MUTED, marker="v", ms=5, ls="", label="off the scale")]


def draw_dots(
    axes: Axes,
    count: int,
    x: Array,
    y: Array,
    counts: Array | None,
    assigned: tuple[Indices, Mask],
    is_shown: Mask,
    size: float = 1.0,
) -> list[Artist]:
    """`assigned` to `count` components. A doubtful row is hollow."""
    labels, is_sure = assigned
    shown = max(int(is_shown.sum()), 1)
    area = np.full(
        len(x), size * np.clip((220 if is_narrow(axes) else 420) / np.sqrt(shown), 3, 30)
    )
    if counts is not None and is_shown.any():
        area *= np.clip(counts / counts[is_shown].mean(), 0.15, 8)
    alpha = float(np.clip(4 / shown**0.28, 0.25, 0.75))
    for k in range(count):
        own = is_shown & (labels == k)
        dots = axes.scatter(x[own], y[own], area[own], marker=MARKERS[k])
        colours, is_filled = to_rgba_array([COLOURS[k], "none", INK], alpha), is_sure[own]
        dots.set(
            facecolor=colours[np.where(is_filled, 0, 1)],
            edgecolor=colours[np.where(is_filled, 1, 2)],
            linewidth=0.6,
            rasterized=shown > _MOST_VECTOR_DOTS,
        )
    keys: list[Artist] = []
    if (is_shown & (labels >= 0) & ~is_sure).any():
        keys.append(Line2D([], [], color=INK, marker="o", mfc="none", mew=0.6, ms=5, ls=""))
        keys[-1].set_label(DOUBTFUL)
    if (is_stray := is_shown & (labels < 0)).any():
        keys += axes.plot(x[is_stray], y[is_stray], "x", c=INK, ms=4, mew=0.8, label="stray")
    return keys


def _join_subjects(axes: Axes, x: Array, y: Array, group: Column, labels: Indices) -> list[Artist]:
    """A thin line through each subject's rows, or through those of an even sample of subjects."""
    codes, names = read_categories(group, "group")
    every = len(names) // _MOST_SUBJECTS + 1
    rows = np.flatnonzero((codes >= 0) & (codes % every == 0) & (labels >= 0))
    rows = rows[np.lexsort((x[rows], codes[rows]))]
    paths = [
        own for own in np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1) if len(own) > 1
    ]
    if not paths:
        return []
    lines = LineCollection([np.column_stack([x[own], y[own]]) for own in paths], linewidths=0.6)
    lines.set(color=[COLOURS[labels[own[0]]] for own in paths], alpha=0.35, zorder=0.9)
    lines.set_rasterized(len(rows) > _MOST_VECTOR_DOTS)
    axes.add_collection(lines, autolim=False)
    label = "one subject" if every == 1 else f"one subject in {every}"
    return [Line2D([], [], color=MUTED, lw=0.6, label=label)]


def _count_cells(axes: Axes, x: Array, y: Array, rows: Rows, is_shown: Mask) -> Array:
    height, width = _CELLS
    counts = np.zeros(height * width)
    for start in range(0, len(x), BLOCK):
        block = start + np.flatnonzero(is_shown[start : start + BLOCK])
        across = (to_frame(axes.xaxis, x[block]) * width).astype(np.intp)
        up = (to_frame(axes.yaxis, y[block]) * height).astype(np.intp)
        cells = np.minimum(up, height - 1) * width + np.minimum(across, width - 1)
        counts += np.bincount(
            cells, None if rows.counts is None else rows.counts[block], len(counts)
        )
    return counts.reshape(_CELLS)


def _draw_cloud(axes: Axes, fit: RegressionResult, ruler: Ruler, counts: Array) -> list[Artist]:
    """Each cell takes the colour of its centre's membership, and is darker for more rows."""
    up, across = np.nonzero(counts)
    if not len(up):
        return []
    x = from_axis(from_frame(axes.xaxis, (across + 0.5) / _CELLS[1]), fit.x_is_time)
    y = ruler.value(from_frame(axes.yaxis, (up + 0.5) / _CELLS[0]))
    found = posterior(fit, Rows(y, x))
    colours = found.probabilities @ to_rgba_array(COLOURS[: fit.n_components])
    is_stray = found.labels < 0
    filled = counts[up, across]
    colours[:, 3] = 0.1 + 0.65 * np.minimum(filled / np.quantile(filled, 0.98), 1) ** 0.7
    colours[is_stray, 3] = 0
    image = np.zeros((*_CELLS, 4))
    image[up, across] = colours.clip(0, 1)
    image = image[_widened(up, _CELLS[0])][:, _widened(across, _CELLS[1])]
    image[up[is_stray], across[is_stray]] = to_rgba_array(INK, alpha=0.6)
    frame: dict[str, Any] = {"extent": (0, 1, 0, 1), "transform": axes.transAxes}
    axes.imshow(image, origin="lower", aspect="auto", interpolation="nearest", **frame)
    key = Line2D([], [], color=INK, marker="s", ms=2, ls="", label="stray")
    return [key] if is_stray.any() else []


def _widened(occupied: Indices, size: int) -> Indices:
    """The cell that each cell shows. Rounded values fill their whole step, not a hairline."""
    used, cells = np.unique(occupied), np.arange(size)
    reach = (np.quantile(np.diff(used), 0.75) + 1) // 2 if len(used) > 2 else 1
    nearest = used[np.abs(cells[:, None] - used).argmin(axis=1)]
    return np.where(np.abs(nearest - cells) <= reach, nearest, cells)
