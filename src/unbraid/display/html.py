"""A fit as HTML: the report, and the summary that a notebook shows. All text is escaped."""

from base64 import b64encode
from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from unbraid.display.palette import COLOURS
from unbraid.display.previews import stand_ins
from unbraid.display.rows import Rows
from unbraid.display.summary import summarize
from unbraid.display.wording import counted, noun, number, position
from unbraid.results import RegressionResult, Result

_TEMPLATES = Environment(
    loader=PackageLoader("unbraid.display"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def notebook_summary(fit: Result) -> str:
    return _TEMPLATES.get_template("notebook.html").render(summary=summarize(fit), colours=COLOURS)


def report(fit: Result, rows: Rows | None) -> str:
    """One file with no script, which loads nothing."""
    from unbraid.display.figures import image
    from unbraid.display.style import NARROW, WIDE

    wide, narrow = (image(fit, rows, "svg", width, titled=False) for width in (WIDE, NARROW))
    return _TEMPLATES.get_template("report.html").render(
        summary=summarize(fit, rows or stand_ins(fit)),
        colours=COLOURS,
        wide_picture=b64encode(wide).decode(),
        narrow_picture=b64encode(narrow).decode(),
        details=_details(fit),
    )


def _details(fit: Result) -> dict[str, str]:
    """What someone who wants to repeat the fit would ask, under the result's own names."""
    values = {"method": fit.method} | fit.settings.model_dump(exclude_none=True)
    values |= fit.convergence.model_dump(include={"converged", "iterations"})
    if len(fit.candidates) > 1:
        values["candidates"] = [
            f"{counted(each.n_components, noun(fit))}: {each.score:,.1f}" for each in fit.candidates
        ]
    return {name: _brief(fit, value) for name, value in values.items()}


def _brief(fit: Result, value: object) -> str:
    if isinstance(value, list | tuple):
        return "; ".join(_brief(fit, each) for each in value)
    if value is None:
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime) and isinstance(fit, RegressionResult):
        return position(fit, value)
    return number(value) if isinstance(value, float) else str(value)
