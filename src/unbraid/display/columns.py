"""The picture of groups in several columns: their pairs, or a projection and a profile."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator
from scipy.linalg import eigh

from unbraid.arrays import Array, Indices, Mask
from unbraid.display import style
from unbraid.display.membership import assign
from unbraid.display.palette import COLOURS, FAINT, INK, MARKERS
from unbraid.display.previews import preview
from unbraid.display.profiles import ranked, standings
from unbraid.display.rows import Rows
from unbraid.display.scatter import MOST_DOTS, draw_dots, mark_outside
from unbraid.display.wording import plain
from unbraid.results import ColumnsResult

_MOST_PAIRED, _MOST_PROFILED = 4, 12  # Columns.
_BLUR = 0.1  # Of the spread between groups, added to theirs lest one sharp column take an axis.
_WITHIN = 0.05  # The weight of the groups' own spread, which orients an axis that parts none.


@dataclass(frozen=True)
class _Dots:
    count: int
    rows: Rows
    assigned: tuple[Indices, Mask]

    def draw(self, axes: Axes, x: Array, y: Array, size: float = 1.0) -> list[Artist]:
        """Within the limits that `axes` has. Returns the legend's keys for any odd rows."""
        (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
        is_inside = (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
        is_outside = ~is_inside & np.isfinite(x + y)
        keys = draw_dots(axes, self.count, x, y, self.rows.counts, self.assigned, is_inside, size)
        return keys + mark_outside(axes, x[is_outside], y[is_outside])

    def number(self, axes: Axes, x: Array, y: Array) -> None:
        """A badge on a row near each group's middle, since the middle of a ring is not on it."""
        labels = np.where(np.isfinite(x + y), self.assigned[0], -1)
        for k in np.unique(labels[labels >= 0]):
            points = np.transpose([x[labels == k], y[labels == k]])
            shown = axes.transData.transform(points)
            middle = np.abs(shown - np.median(shown, axis=0)).sum(axis=1).argmin()
            style.add_badge(axes, k, *points[middle])


def draw_main(axes: Axes, fit: ColumnsResult, rows: Rows | None) -> list[Artist]:
    """Draw the two most important columns, and return the legend's keys."""
    dots, pair = _dots(fit, rows), list(dict.fromkeys([*ranked(fit), 0, 1]))[:2]
    style.dress(axes, *(fit.columns[c].name for c in pair))
    for name, c in zip("xy", pair, strict=True):
        _scale(axes, name, fit, c, few_ticks=False)
    x, y = dots.rows.y.T[pair]
    keys: list[Artist] = [style.component_key(fit, k, MARKERS[k]) for k in range(fit.n_components)]
    keys += dots.draw(axes, x, y)
    dots.number(axes, x, y)
    return keys


def _dots(fit: ColumnsResult, rows: Rows | None) -> _Dots:
    rows = rows or preview(fit)
    (labels, is_sure), few = assign(fit, rows), slice(None)
    if len(labels) > MOST_DOTS:
        few = np.random.default_rng(0).choice(len(labels), MOST_DOTS, replace=False)  # type: ignore[assignment]
    counts = None if rows.counts is None else rows.counts[few]
    return _Dots(
        fit.n_components, replace(rows, y=rows.y[few], counts=counts), (labels[few], is_sure[few])
    )


def draw_columns(figure: Figure, fit: ColumnsResult, rows: Rows | None) -> None:
    dots = _dots(fit, rows)
    used = list(fit.parameters.family.places)
    if len(used) > _MOST_PAIRED:
        odd = _draw_projection(figure, fit, dots)
    else:
        spare = [c for c in ranked(fit) + list(range(len(fit.columns))) if c not in used]
        odd = _draw_pairs(figure, fit, dots, used if len(used) > 1 else [*used, spare[0]])
    keys: list[Artist] = [style.component_key(fit, k, MARKERS[k]) for k in range(fit.n_components)]
    style.add_legend(figure, keys + list({key.get_label(): key for key in odd}.values()))


def _draw_pairs(figure: Figure, fit: ColumnsResult, dots: _Dots, shown: list[int]) -> list[Artist]:
    side, keys = len(shown) - 1, []
    figure.set_figheight(figure.get_figwidth() * (0.68 if side == 1 else 0.85) + 1)
    layout = figure.add_gridspec(side, side)
    for (across, first), (down, second) in combinations(enumerate(shown), 2):
        axes = figure.add_subplot(layout[down - 1, across])
        longest = int(10 * figure.get_figwidth() / side)
        x_name, y_name = (plain(fit.columns[c].name, longest) for c in (first, second))
        style.dress(axes, x_name * (down == side), y_name * (across == 0))
        for name, c in (("x", first), ("y", second)):
            _scale(axes, name, fit, c, few_ticks=side > 1)
        axes.tick_params(labelbottom=down == side, labelleft=across == 0)
        x, y = dots.rows.y.T[[first, second]]
        keys += dots.draw(axes, x, y, 1 / np.sqrt(side))
        if side == 1 or not style.is_narrow(axes):
            dots.number(axes, x, y)
    return keys


def _scale(axes: Axes, name: str, fit: ColumnsResult, c: int, *, few_ticks: bool) -> None:
    """An axis is logarithmic if its column was fitted so and spans a power of ten."""
    column, axis = fit.columns[c], getattr(axes, f"{name}axis")
    ends = np.array(column.range)
    if column.scale == "log" and 0 < 10 * ends[0] < ends[1]:
        axes.set(**{f"{name}scale": "log", f"{name}lim": np.exp(style.padded(np.log(ends)))})
        axis.set_major_formatter("{x:,.12g}" if 1e-4 < ends[0] < ends[1] < 1e7 else "{x:g}")
        axis.set_minor_locator(NullLocator())
    else:
        axes.set(**{f"{name}lim": style.padded(ends)})
        style.write_ticks(axis, ends)
        if few_ticks:
            axis.set_major_locator(MaxNLocator(2 if style.is_narrow(axes) else 4))


def _draw_projection(figure: Figure, fit: ColumnsResult, dots: _Dots) -> list[Artist]:
    profiled = ranked(fit)[:_MOST_PROFILED] if fit.n_components > 1 else []
    heights = [0.55 * figure.get_figwidth() + 0.5, *[0.6 + 0.2 * len(profiled)] * bool(profiled)]
    figure.set_figheight(sum(heights) + 1.2)
    layout = figure.add_gridspec(len(heights), height_ratios=heights)
    axes, model = figure.add_subplot(layout[0]), fit.parameters
    aim = "best parts groups" if profiled else "most spreads rows"
    style.dress(axes, f"axis that {aim}", "the next axis")
    standard = model.family.read(dots.rows.y, np.ones(len(dots.rows.y))).y
    # A missing cell is drawn where its row's group has its mean.
    standard = np.where(np.isnan(standard), model.means[dots.assigned[0]], standard)
    standard[np.isnan(dots.rows.y).all(axis=1)] = np.nan
    x, y = (standard @ _best_axes(fit)).T
    if (is_member := dots.assigned[0] >= 0).any():
        axes.set(xlim=style.padded(x[is_member]), ylim=style.padded(y[is_member]))
    axes.set(xticks=[], yticks=[])
    keys = dots.draw(axes, x, y)
    dots.number(axes, x, y)
    if profiled:
        _draw_profiles(figure.add_subplot(layout[1]), fit, profiled)
    return keys


def _best_axes(fit: ColumnsResult) -> Array:
    """(d, 2) Fisher's discriminants, and after those the principal axes."""
    means, (centre, total) = fit.parameters.means, fit.parameters.atoms.moments
    between = ((means - centre).T * fit.weights) @ (means - centre)
    within = total - (1 - _BLUR) * between
    principal = within @ within / np.trace(within)
    return np.asarray(eigh(between + _WITHIN * principal, within)[1][:, :-3:-1])


def _draw_profiles(axes: Axes, fit: ColumnsResult, profiled: list[int]) -> None:
    style.dress(axes, "sd from the mean of all rows", title="Each group's profile")
    names = [plain(fit.columns[c].name, 12 if style.is_narrow(axes) else 24) for c in profiled]
    axes.set_yticks(range(len(names)), names, color=INK, **style.LITERAL)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.axvline(0, color=FAINT, lw=1)
    axes.grid(axis="y", color=FAINT, lw=0.5)
    for k, standing in enumerate(standings(fit)):
        axes.plot(standing[profiled], range(len(names)), MARKERS[k], color=COLOURS[k], ms=6)
