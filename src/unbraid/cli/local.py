"""The commands that start from a file: fit, predict and inspect."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unbraid.cli.flags import ApiKey, Json, flags_of, given, switch
from unbraid.cli.outputs import (
    STREAM,
    Plot,
    Report,
    Rows,
    Save,
    Subjects,
    check_targets,
    image_format,
    write,
)
from unbraid.cli.remote import JobName, Tags
from unbraid.cli.terminal import progress_bar, say, show_table
from unbraid.errors import InputError, listed
from unbraid.options import MixtureOptions, RegressionOptions
from unbraid.tables import ReadOptions

if TYPE_CHECKING:
    import pyarrow as pa

    from unbraid.client import Client
    from unbraid.fits import Fit
    from unbraid.requests import MixtureRequest, RegressionRequest
    from unbraid.subsets.fitset import FitSet

_FORMATS = "CSV, TSV, xlsx, Parquet, JSON or JSON Lines, gzipped or not; - reads standard input."
_READING = "Reading the file"
_THE_FILE = "file"  # A request that has a dataset gives its columns by name.


def _column(text: str) -> Any:
    return typer.Option(metavar="COLUMN", help=text, rich_help_panel="Columns")


File = Annotated[Path, typer.Argument(metavar="FILE", help=_FORMATS)]
Weight = Annotated[str | None, _column("How many rows each row counts as.")]
Exposure = Annotated[str | None, _column("y counts events in this much time, area or population.")]
Trials = Annotated[str | None, _column("y counts successes out of this many.")]
Group = Annotated[str | None, _column("Rows with the same value here share a component.")]
Label = Annotated[str | None, _column("The component of the rows where it is known.")]
By = Annotated[str | None, _column("One fit for each value here.")]


@flags_of(ReadOptions, _READING)
@flags_of(RegressionOptions, "Fit (what is left out is chosen from the data)")
def fit(
    file: File,
    y: Annotated[list[str], _column("The values to explain. Without x, repeatable.")],
    x: Annotated[
        list[str] | None,
        _column("Numbers, dates or categories; repeatable. Without it, y is split."),
    ] = None,
    sample_weight: Weight = None,
    exposure: Exposure = None,
    trials: Trials = None,
    group: Group = None,
    label: Label = None,
    by: By = None,
    as_json: Json = False,
    save: Save = None,
    plot: Plot = None,
    report: Report = None,
    rows: Rows = None,
    subjects: Subjects = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="Fit on this server, not here.", rich_help_panel="Server"
        ),
    ] = None,
    api_key: ApiKey = None,
    name: JobName = None,
    tag: Tags = None,
    detach: Annotated[
        bool,
        switch("--detach", "Print the job's id, and do not wait.", "Server"),
    ] = False,
    **flags: Any,
) -> None:
    """Find the curves behind x and y, or the groups in y alone.

    For example: unbraid fit data.csv --x age --y height --report report.html
    """
    targets = (save, plot, report, rows, subjects)
    check_targets([*targets, STREAM if as_json else None], inputs=[file])
    picture = image_format(plot) if plot else ""
    if detach and (not url or any(targets)):
        message = "--detach needs --url, and writes no files."
        raise InputError("invalid_option", message, "Fetch them later with: unbraid jobs show")
    if by and (plot or report):
        message, remedy = "A picture shows one fit.", "Leave out --by, or --plot and --report."
        raise InputError("invalid_option", message, remedy)
    if (name or tag) and not url:
        raise InputError("invalid_option", "--name and --tag are for a job.", "Give --url too.")
    columns = {"x": x, "y": y, "sample_weight": sample_weight, "group": group, "label": label}
    columns |= {"exposure": exposure, "trials": trials}
    options = given(RegressionOptions, flags)
    request = _request(columns | {"by": by}, options)
    table = _read(file, flags)
    remotely = {"data": table, **request.names, **options, "name": name, "tags": tag or []}

    from unbraid import FitSet, requests, tables
    from unbraid.results.diagnostics import READING_NOTE
    from unbraid.subsets.rows import predict
    from unbraid.subsets.table import run

    if subjects:
        requests.require_subjects(request)
    if url and detach:
        with _checked_client(url, api_key, request, table) as client:
            job = client.submit(**remotely)
        typer.echo(job.model_dump_json().encode() if as_json else job.id)
        return
    with progress_bar() as progress:
        if url is None:
            result = run(request, table, progress)
        else:
            with _checked_client(url, api_key, request, table) as client:
                remote = client.fit_mixture if x is None else client.fit_regression
                result = remote(**remotely, progress=progress)
    summary = result.summary
    if not isinstance(result, FitSet):
        result = requests.with_notes(result, request, table)
        unsaid = [warning for warning in result.warnings if warning.code != READING_NOTE]
        summary = result.model_copy(update={"warnings": unsaid}).summary
    typer.echo(result.to_json().encode() if as_json else summary(), err=STREAM in targets)
    if save:
        write(save, [result.to_json().encode()])
    if rows:
        write(rows, tables.to_csv(predict(result, requests.training_rows(request), table)))
    if isinstance(result, FitSet):
        return
    if subjects:
        write(subjects, tables.to_csv(requests.subjects(result, request, table)))
    if plot or report:
        drawn, extras = requests.drawn_columns(result, request, table)
    if plot:
        write(plot, [result.image(picture, *drawn, **extras)])
    if report:
        write(report, [result.report(*drawn, **extras).encode()])


@flags_of(ReadOptions, _READING)
def predict(
    saved: Annotated[Path, typer.Argument(metavar="FIT", help="The JSON that fit --save wrote.")],
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help=_FORMATS)] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE", help="In place of FILE: an x, or a mixture's y. Repeatable."),
    ] = None,
    x: Annotated[list[str] | None, _column("By default, the names that were fitted.")] = None,
    y: Annotated[list[str] | None, _column("Likewise. Curves can be evaluated without it.")] = None,
    sample_weight: Weight = None,
    exposure: Exposure = None,
    trials: Trials = None,
    group: Group = None,
    label: Label = None,
    by: Annotated[str | None, _column("Each row's subset. With --at, the subset's name.")] = None,
    level: Annotated[float, typer.Option(help="The coverage of the curves' bands.")] = 0.95,
    simultaneous: Annotated[
        bool, switch("--simultaneous", "Bands for whole curves; needs a bootstrap.")
    ] = False,
    quantile: Annotated[
        list[float] | None,
        typer.Option(metavar="P", help="Add this quantile of each component. Repeatable."),
    ] = None,
    rows: Rows = STREAM,
    **flags: Any,
) -> None:
    """Apply a saved fit to rows: curve heights, bands, groups and outlier scores, as CSV.

    For example: unbraid predict fit.json new.csv --quantile 0.05 --quantile 0.95
    """
    if (file is None) == (not at):
        raise InputError("invalid_option", "Give either a FILE of rows, or values with --at.")
    check_targets([rows], inputs=[saved, file])

    from unbraid import FitSet, load, requests, tables
    from unbraid.subsets import rows as subsets

    result = load(saved)
    if at and isinstance(result, FitSet):
        result, by = _subset_of(result, by), None
    request = requests.PredictRequest.parse(
        dataset=_THE_FILE,
        x=x,
        y=y,
        sample_weight=sample_weight,
        exposure=exposure,
        trials=trials,
        group=group,
        label=label,
        by=by,
        level=level,
        simultaneous=simultaneous,
        quantiles=quantile or [],
    )
    if file:
        table = _read(file, flags)
    else:
        from unbraid.tables.cells import from_values
        from unbraid.tables.survey import survey_values

        name, *others = next(iter(subsets.template(result).fitted_names.values()))
        if others:
            message = "--at gives one column, but this fit has several."
            raise InputError("invalid_option", message, "Give a FILE of rows.", field="at")
        table = survey_values(
            {name: from_values(at or [])}, ReadOptions.parse(**given(ReadOptions, flags))
        )
    write(rows or STREAM, tables.to_csv(subsets.predict(result, request, table)))


@flags_of(ReadOptions, _READING)
def inspect(file: File, as_json: Json = False, **flags: Any) -> None:
    """Show how a file is read: its columns, their types and their first values."""
    from unbraid.tables import describe

    found = describe(_read(file, flags))
    if as_json:
        typer.echo(found.model_dump_json().encode())
        return
    typer.echo(f"{found.rows:,} rows\n")
    firsts = [
        ", ".join("(missing)" if cell is None else str(cell)[:26] for cell in cells[:3])
        for cells in zip(*found.preview, strict=True)
    ]
    rows = [
        (c.name, c.type, f"{c.missing:,}", first)
        for c, first in zip(found.columns, firsts, strict=True)
    ]
    show_table(("column", "type", "missing", "first values"), rows)
    for column in found.columns:
        if column.problem:
            say(f"Warning: {column.problem}")


def _subset_of(fits: "FitSet", name: str | None) -> "Fit":
    if name is None or name not in fits:
        message = f"There is a fit for each value of {fits.by_name!r}, and --at needs one of them."
        raise InputError("invalid_option", message, f"Give --by one of: {listed(list(fits))}.")
    return fits[name]


def _request(
    columns: dict[str, Any], options: dict[str, Any]
) -> "RegressionRequest | MixtureRequest":
    from unbraid.requests import MixtureRequest, RegressionRequest

    names = {role: name for role, name in columns.items() if name is not None} | {
        "dataset": _THE_FILE
    }
    if "x" in names:
        return RegressionRequest.parse(model="regression", **names, **options)
    for name in options.keys() - MixtureOptions.model_fields.keys():
        message = f"--{name.replace('_', '-')} is an option for curves."
        raise InputError("invalid_option", message, "Give --x too, or leave it out.", field=name)
    return MixtureRequest.parse(model="mixture", **names, **options)


def _checked_client(
    url: str, api_key: str | None, request: "RegressionRequest | MixtureRequest", table: "pa.Table"
) -> "Client":
    """A client, once the rows are known to be worth sending."""
    from unbraid.client import Client
    from unbraid.subsets.table import check

    check(request, table)
    return Client(url, api_key)


def _read(file: Path, flags: dict[str, Any]) -> "pa.Table":
    from unbraid.tables import read_cells
    from unbraid.tables.columns import about

    options = ReadOptions.parse(**given(ReadOptions, flags))
    table = read_cells(sys.stdin.buffer if file == STREAM else file, options)
    for note in about(table)["notes"]:
        say(f"Note: {note}")
    return table
