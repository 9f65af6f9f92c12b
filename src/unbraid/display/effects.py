"""The picture of several covariates: a panel for each, with the others held at typical values."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from unbraid.arrays import Array, Indices, Mask, read_categories
from unbraid.display import style
from unbraid.display.covariates import along, by_size, form, points
from unbraid.display.membership import assign
from unbraid.display.palette import COLOURS, FAINT, INK, MARKERS
from unbraid.display.rows import Rows
from unbraid.display.ruler import Ruler
from unbraid.display.scatter import draw_dots
from unbraid.display.timeline import place, show_dates
from unbraid.display.wording import plain, quantity
from unbraid.model.scale import Scale
from unbraid.results import AdditiveResult
from unbraid.results.additive import Effect

_MOST_PANELS, _MOST_DOTS, _MOST_LABELS = 12, 2000, 12
_ACROSS = 22  # Characters of levels' names that fit side by side.
_DODGE = 0.5  # Of the distance between two levels: the room for their components.


@dataclass(frozen=True)
class _Residuals:
    """Some rows, each as its distance from its own component on the scale of the link."""

    covariates: dict[str, Any]
    distances: Array
    counts: Array | None
    assigned: tuple[Indices, Mask]

    @classmethod
    def of(cls, fit: AdditiveResult, rows: Rows) -> Self:
        assert rows.covariates is not None
        labels, is_sure = assign(fit, rows)
        few = np.flatnonzero(labels >= 0)
        few = np.sort(np.random.default_rng(0).permutation(few)[:_MOST_DOTS])
        x = {name: np.asarray(column)[few] for name, column in rows.covariates.items()}
        scale = _scale(fit)
        distances = scale.forward(rows.y[few]) - scale.forward(_own(fit.predict(x), labels[few]))
        counts = None if rows.counts is None else rows.counts[few]
        return cls(x, distances, counts, (labels[few], is_sure[few]))

    def moved_to(self, fit: AdditiveResult, term: str) -> Array:
        """y as it would be if the other covariates were typical: the partial residuals."""
        heights = _own(fit.predict(along(fit, term, self.covariates[term])), self.assigned[0])
        return _scale(fit).inverse(_scale(fit).forward(heights) + self.distances)


def draw_effects(figure: Figure, fit: AdditiveResult, rows: Rows | None) -> None:
    effects = by_size(fit)
    shares = [effect for effect in effects if effect.in_weights][: _MOST_PANELS // 2]
    heights = [effect for effect in effects if effect.form != "absent"] or effects[:1]
    heights = heights[: _MOST_PANELS - len(shares)]
    count = len(heights) + len(shares)
    across = 1 if figure.get_figwidth() < style.WIDE else min(count, 2 if count <= 4 else 3)
    down = -(-count // across)
    figure.set_figheight(1.2 + (2.5 if down > 1 else 3.6) * down)
    layout = figure.add_gridspec(down, across)
    panels = [figure.add_subplot(layout[cell]) for cell in range(count)]
    keys = draw_heights(panels[: len(heights)], fit, heights, rows)
    for axes in panels[: len(heights)]:
        if not axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel("")
    for axes, effect in zip(panels[len(heights) :], shares, strict=True):
        _draw_shares(axes, fit, effect)
    style.add_legend(figure, keys)


def draw_heights(
    panels: list[Axes], fit: AdditiveResult, effects: list[Effect], rows: Rows | None
) -> list[Artist]:
    """One effect in each panel, all on one scale. Returns the legend's keys."""
    residuals = rows and _Residuals.of(fit, rows)
    places = [along(fit, effect.term, points(effect)) for effect in effects]
    curves = [fit.predict(x) for x in places]
    dots = [residuals.moved_to(fit, e.term) if residuals else np.empty(0) for e in effects]
    bands = [fit.band(x) for x in places]
    is_share = fit.settings.family == "binomial"
    room = [np.ravel(own) for own in (*curves, *(dots if residuals else bands))]
    ruler = Ruler.of(Scale() if is_share else _scale(fit), np.concatenate(room))
    keys: dict[object, Artist] = {}
    for axes, effect, heights, band, y in zip(panels, effects, curves, bands, dots, strict=True):
        _dress(axes, fit, effect, quantity(fit), form(fit, effect))
        ruler.lay(axes, "y", most_ticks=6)
        _draw_lines(axes, effect, ruler.place(heights), *map(ruler.place, band))
        if residuals:
            x, is_shown = _across(effect, residuals, fit.n_components), np.ones(len(y), bool)
            own = (residuals.counts, residuals.assigned, is_shown, len(panels) ** -0.5)
            odd = draw_dots(axes, fit.n_components, x, ruler.place(y), *own)
            keys |= {key.get_label(): key for key in odd}
    components = [style.component_key(fit, k, MARKERS[k]) for k in range(fit.n_components)]
    return [*components, Patch(color=FAINT, label="95% band"), *keys.values()]


def _draw_shares(axes: Axes, fit: AdditiveResult, effect: Effect) -> None:
    _dress(axes, fit, effect, "", "share of rows")
    axes.set_ylim(-0.04, 1.04)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    shares = fit.predict_weights(along(fit, effect.term, points(effect)))
    _draw_lines(axes, effect, shares, shares, shares)


def _dress(axes: Axes, fit: AdditiveResult, effect: Effect, y_name: str, title: str) -> None:
    style.dress(axes, plain(effect.term, 30), plain(y_name, 30))
    style.add_remark(axes, title)
    if effect.levels:
        ticks = range(0, len(effect.levels), -(-len(effect.levels) // _MOST_LABELS))
        names = [plain(effect.levels[tick], 12) for tick in ticks]
        slant = {"rotation": 45, "ha": "right"} if sum(map(len, names)) > _ACROSS else {}
        axes.set_xticks(ticks, names, minor=False, **style.LITERAL | slant)
        axes.set_xlim(-0.5, len(effect.levels) - 0.5)
        return
    axis = next(axis for axis in fit.parameters.axes if axis.name == effect.term)
    Ruler.of(Scale("log" if axis.is_log else "linear"), place(effect.grid)).lay(axes, "x", 0.03, 4)
    if axis.is_time:
        show_dates(axes, 4, is_clock=False)


def _draw_lines(axes: Axes, effect: Effect, heights: Array, lower: Array, upper: Array) -> None:
    """The arrays are (points, K). Levels get a mark and a bar each."""
    count = heights.shape[1]
    for k, colour in enumerate(COLOURS[:count]):
        if effect.levels:
            x = np.arange(len(effect.levels)) + _offset(k, count)
            axes.vlines(x, lower[:, k], upper[:, k], color=INK, lw=1.2, zorder=4)
            axes.plot(x, heights[:, k], MARKERS[k], color=colour, ms=7, mec=INK, zorder=5)
            continue
        x = place(effect.grid)
        axes.fill_between(x, lower[:, k], upper[:, k], color=colour, alpha=0.22, lw=0, zorder=3)
        axes.plot(x, heights[:, k], color=colour, lw=2, path_effects=style.HALO, zorder=4)
        spot = len(x) * (2 * k + 1) // (2 * count)
        if count > 1:
            style.add_badge(axes, k, x[spot], heights[spot, k])


def _across(effect: Effect, residuals: _Residuals, count: int) -> Array:
    values = residuals.covariates[effect.term]
    if not effect.levels:
        return place(values)
    codes, names = read_categories(values, effect.term)
    known = {level: float(n) for n, level in enumerate(effect.levels)}
    jitter = np.random.default_rng(0).uniform(-0.35, 0.35, len(codes)) * _DODGE / count
    levels = np.array([known.get(name, np.nan) for name in names])[codes]
    return np.asarray(levels + _offset(residuals.assigned[0], count) + jitter)


def _offset(k: Any, count: int) -> Any:
    return _DODGE * (k - (count - 1) / 2) / count


def _own(table: Array, labels: Indices) -> Array:
    return table[np.arange(len(labels)), labels]


def _scale(fit: AdditiveResult) -> Scale:
    return replace(fit.parameters.family.scale, circle=None)
