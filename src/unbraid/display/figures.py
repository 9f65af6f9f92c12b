"""A fit's picture, as a Matplotlib figure or as the bytes of a file."""

import threading
import warnings
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unbraid.display import columns, curves, effects, groups
from unbraid.display.covariates import by_size
from unbraid.display.rows import Rows
from unbraid.display.style import WIDE, add_title, style_legend
from unbraid.errors import InputError
from unbraid.results import AdditiveResult, ColumnsResult, MixtureResult, RegressionResult, Result

DPI = 150

# Without its date, the same fit always gives the same file.
_METADATA: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_RENDERING = threading.Lock()  # Matplotlib's settings and caches belong to the whole process.


class _Shown(Figure):
    def _repr_mimebundle_(self, **_: Any) -> None:
        """A notebook shows a cell's value, so take it off the list that the cell's end shows."""
        from matplotlib import pyplot

        if "inline" in matplotlib.get_backend():
            pyplot.close(self)


def plot(fit: Result, rows: Rows | None, axes: Axes | None = None) -> Figure:
    """A figure that pyplot knows, so that a notebook or `pyplot.show()` displays it."""
    if axes is not None:
        style_legend(axes.legend(handles=_draw_main(axes, fit, rows), frameon=False, fontsize=8))
        return axes.figure.figure

    from matplotlib import pyplot

    figure = pyplot.figure(FigureClass=_Shown)
    _draw(figure, fit, rows, WIDE)
    add_title(figure, fit)
    return figure


def image(
    fit: Result, rows: Rows | None, format: str, width: float = WIDE, *, titled: bool = True
) -> bytes:
    """The picture as a file's bytes. Safe to call from any thread; pyplot takes no part."""
    if format not in _METADATA:
        message, remedy = f"There is no {format!r} picture.", f"Use {', '.join(_METADATA)}."
        raise InputError("invalid_option", message, remedy, field="format")
    file = BytesIO()
    with (
        _RENDERING,
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "unbraid"}),
        warnings.catch_warnings(),
    ):
        if format == "svg":  # Its text stays text, which the viewer sets in its own fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure()
        _draw(figure, fit, rows, width)
        if titled:
            add_title(figure, fit)
        figure.savefig(file, format=format, dpi=DPI, metadata=_METADATA[format])
    return file.getvalue()


def _draw(figure: Figure, fit: Result, rows: Rows | None, width: float) -> None:
    figure.set_figwidth(width)
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.06)
    if isinstance(fit, RegressionResult):
        curves.draw_curves(figure, fit, rows)
    elif isinstance(fit, AdditiveResult):
        effects.draw_effects(figure, fit, rows)
    elif isinstance(fit, ColumnsResult):
        columns.draw_columns(figure, fit, rows)
    else:
        assert isinstance(fit, MixtureResult)
        groups.draw_groups(figure, fit, rows)


def _draw_main(axes: Axes, fit: Result, rows: Rows | None) -> list[Artist]:
    if isinstance(fit, RegressionResult):
        return curves.draw_main(axes, fit, rows)
    if isinstance(fit, AdditiveResult):
        return effects.draw_heights([axes], fit, by_size(fit)[:1], rows)
    if isinstance(fit, ColumnsResult):
        return columns.draw_main(axes, fit, rows)
    assert isinstance(fit, MixtureResult)
    return groups.draw_main(axes, fit, rows)
