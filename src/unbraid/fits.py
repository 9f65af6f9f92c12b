"""Fits as callers hold them: results that can also show themselves, and be read back."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack, cast, get_args

from pydantic import Field, PrivateAttr, TypeAdapter, ValidationError

from unbraid import frames
from unbraid.arrays import Column
from unbraid.errors import InputError
from unbraid.frames import Frame, Origin
from unbraid.results import AdditiveResult, ColumnsResult, MixtureResult, RegressionResult, Result
from unbraid.results.result import RowExtras
from unbraid.results.subjects import per_subject
from unbraid.saving import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class _Shown(Result):
    """Matplotlib, Jinja, Arrow and narwhals load on first use."""

    _origin: Origin = PrivateAttr(Origin({}))

    def rows(self, data: Frame, **arguments: Any) -> Frame:
        """A copy of `data`, with what the fit makes of each row in further columns.

        Columns are found by the names that the fit was given. `arguments` may give others, as
        the fit takes them, or None to do without; and the options of `RowOptions`.
        """
        from unbraid.rows.frames import scored

        return scored(self, data, self._origin.names, arguments)

    def to_frame(
        self, table: Literal["coefficients", "candidates"], library: str | None = None
    ) -> Frame:
        """Those records as a data frame of the library that the fit's data came from; or of
        `library`: "pandas", "polars" or "pyarrow"."""
        if table not in ("coefficients", "candidates") or not hasattr(self, table):
            message = f"This fit has no table {table!r}."
            remedy = "Use 'candidates', or for curves 'coefficients'."
            raise InputError("invalid_option", message, remedy, field="table")
        [kind] = get_args(type(self).model_fields[table].annotation)
        records = getattr(self, table)
        columns = {name: [getattr(own, name) for own in records] for name in kind.model_fields}
        return frames.as_frame(columns, library or self._origin.library)

    def summary(self) -> str:
        """What was found, in plain words, with the warnings. `print(fit)` shows the same."""
        from unbraid.display.summary import summarize

        return str(summarize(self))

    def plot(
        self, *columns: Column, ax: "Axes | None" = None, **extras: Unpack[RowExtras]
    ) -> "Figure":
        """Draw the fit over its preview of the data, or over `columns`: (x, y), or y alone.

        With `ax`, only the main panel is drawn, on those axes.
        """
        from unbraid.display import figures, rows

        return figures.plot(self, rows.read(self, columns, **extras), ax)

    def image(self, format: str, *columns: Column, **extras: Unpack[RowExtras]) -> bytes:
        """The plot as the bytes of a "png", "svg" or "pdf" file. Safe in a server's threads."""
        from unbraid.display import figures, rows

        return figures.image(self, rows.read(self, columns, **extras), format)

    def report(
        self, *columns: Column, path: str | Path | None = None, **extras: Unpack[RowExtras]
    ) -> str:
        """The plot and the summary as one self-contained HTML page, also written to `path`."""
        from unbraid.display import html, rows

        page = html.report(self, rows.read(self, columns, **extras))
        if path is not None:
            with replacing(Path(path)) as file:
                file.write(page.encode())
        return page

    def predict_subjects(self, *columns: Column, **extras: Unpack[RowExtras]) -> Frame:
        """The component of each value of `group`, as a data frame like those of `to_frame`."""
        if (group := extras.get("group")) is None:
            raise InputError("missing_option", "group is missing.", "Give group=.", field="group")
        found = per_subject(cast(Any, self).posterior(*columns, **extras), group, self.names)
        return frames.as_frame(found, self._origin.library)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from unbraid.display.html import notebook_summary

        return notebook_summary(self)


class RegressionFit(_Shown, RegressionResult):
    """Curves through (x, y) rows: y = curves[k](x) + spread[k](x) · noises[k], with the
    probability local_weights[k](x)."""


class AdditiveFit(_Shown, AdditiveResult):
    """Surfaces over several covariates, each a sum of their effects."""


class MixtureFit(_Shown, MixtureResult):
    """Groups in one column: p(y) = Σ weights[k] components[k](y)."""


class ColumnsFit(ColumnsResult, _Shown):
    """Groups in several columns: p(y) = Σ weights[k] f_k(y), where each f_k has any shape."""


Fit = RegressionFit | AdditiveFit | MixtureFit | ColumnsFit
AnyFit = Annotated[Fit, Field(discriminator="model")]


def from_json(text: str | bytes) -> Fit:
    """The fit that `to_json` wrote, in this release or an earlier one, or a job's `result`."""
    try:
        return _adapter().validate_json(text)
    except ValidationError as error:
        raise unreadable(error) from None


def unreadable(error: ValidationError) -> InputError:
    fault = error.errors()[0]
    if "format_version" in fault["loc"]:
        message = f"This fit has format version {fault['input']!r}, which this release cannot read."
        return InputError("unknown_format", message, "Upgrade unbraid.")
    where = ".".join(map(str, fault["loc"][1:])) or "the document"
    message = f"This is not a saved fit ({where}: {fault['msg']})."
    return InputError("not_a_fit", message, "Use the JSON that unbraid wrote.")


@cache
def _adapter() -> TypeAdapter[Fit]:
    return TypeAdapter(AnyFit)
