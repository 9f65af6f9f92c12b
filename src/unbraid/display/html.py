"""A fit as HTML: the report, and the summary that a notebook shows. All text is escaped."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from unbraid.display.palette import COLOURS
from unbraid.display.rows import Rows
from unbraid.display.summary import summarize
from unbraid.results.fit import Fit

_TEMPLATES = Environment(
    loader=PackageLoader("unbraid.display"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def notebook_summary(fit: Fit) -> str:
    return _TEMPLATES.get_template("notebook.html").render(summary=summarize(fit), colours=COLOURS)


def report(fit: Fit, rows: Rows | None) -> str:
    """One file with no script, which loads nothing."""
    from unbraid.display.figures import image

    return _TEMPLATES.get_template("report.html").render(
        summary=summarize(fit),
        colours=COLOURS,
        picture=b64encode(image(fit, rows, "svg", titled=False)).decode(),
        details=_details(fit),
    )


def _details(fit: Fit) -> dict[str, str]:
    """What someone who wants to repeat the fit would ask, under the result's own names."""
    values = {"method": fit.method} | fit.settings.model_dump(exclude_none=True)
    values |= fit.convergence.model_dump(include={"converged", "iterations"})
    if len(fit.candidates) > 1:
        values["candidates"] = [f"K = {c.n_components}: {c.score:.1f}" for c in fit.candidates]
    return {name: _brief(value) for name, value in values.items()}


def _brief(value: object) -> str:
    if isinstance(value, list | tuple):
        return "; ".join(map(_brief, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
