"""The commands for the jobs on a server."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from unbraid.cli.failures import FAILED, explained
from unbraid.cli.flags import ApiKey, Json, switch
from unbraid.cli.outputs import STREAM, Plot, Report, Rows, Save, check_targets, image_format, write
from unbraid.cli.terminal import progress_bar, say, show_table

if TYPE_CHECKING:
    from unbraid.client import Client
    from unbraid.client.operations import Output
    from unbraid.wire import Job, JobPage

app = typer.Typer(help="List, show, cancel and delete the jobs on a server.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID", help="The job's id.")]
Url = Annotated[
    str, typer.Option(envvar="UNBRAID_URL", help="The server.", rich_help_panel="Server")
]
Status = Literal["queued", "running", "succeeded", "failed", "canceled"]

_LOCAL_SERVER = "http://127.0.0.1:8000"


@app.command("list")
@explained
def list_jobs(
    status: Annotated[Status | None, typer.Option(help="Only jobs in this state.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most jobs to list.")] = 20,
    as_json: Json = False,
    url: Url = _LOCAL_SERVER,
    api_key: ApiKey = None,
) -> None:
    """List jobs, newest first."""
    with _connect(url, api_key) as client:
        page = client.list_jobs(status, limit=min(limit, 100))
        while page.next_cursor and (left := limit - len(page.items)) > 0:
            more = client.list_jobs(status, limit=min(left, 100), cursor=page.next_cursor)
            page = more.model_copy(update={"items": page.items + more.items})
    _show(page, as_json)


@app.command()
@explained
def show(
    job_id: Id,
    wait: Annotated[bool, switch("--wait", "Wait for it to end. Outputs imply this.")] = False,
    as_json: Json = False,
    save: Save = None,
    plot: Plot = None,
    report: Report = None,
    rows: Rows = None,
    url: Url = _LOCAL_SERVER,
    api_key: ApiKey = None,
) -> None:
    """Show a job and its result, and fetch its files."""
    targets = {"result": save, "report.html": report, "rows.csv": rows}
    if plot:
        targets[f"plot.{image_format(plot)}"] = plot
    check_targets([*targets.values(), STREAM if as_json else None])
    with _connect(url, api_key) as client:
        if wait or any(targets.values()):
            with progress_bar() as progress:
                client.wait(job_id, progress=progress)
        job = client.get_job(job_id)
        if STREAM not in targets.values():
            _show(job, as_json)
        for output, path in targets.items():
            if path:
                _fetch(client, job_id, cast("Output", output), path)
    if job.status in ("failed", "canceled"):
        raise typer.Exit(FAILED)


@app.command()
@explained
def cancel(
    job_id: Id, as_json: Json = False, url: Url = _LOCAL_SERVER, api_key: ApiKey = None
) -> None:
    """Stop a job that is queued or running."""
    with _connect(url, api_key) as client:
        job = client.cancel(job_id)
    _show(job, as_json)


@app.command()
@explained
def delete(job_id: Id, url: Url = _LOCAL_SERVER, api_key: ApiKey = None) -> None:
    """Delete a job and its result."""
    with _connect(url, api_key) as client:
        client.delete_job(job_id)
    say(f"Deleted {job_id}")


def _connect(url: str, api_key: str | None) -> "Client":
    from unbraid.client import Client

    return Client(url, api_key)


def _fetch(client: "Client", job_id: str, output: "Output", path: Path) -> None:
    if path != STREAM:
        client.download(job_id, output, path)
        say(f"Wrote {path}")
        return
    with TemporaryDirectory() as folder:  # A retry starts again, which a pipe cannot.
        client.download(job_id, output, copy := Path(folder, output))
        with copy.open("rb") as file:
            write(STREAM, file)


def _show(reply: "Job | JobPage", as_json: bool) -> None:
    if as_json:
        typer.echo(reply.model_dump_json().encode())
        return
    rows = [
        (
            job.id,
            f"running, {job.progress:.0%}" if job.status == "running" else job.status,
            job.model,
            f"{job.rows:,}",
            f"{job.created_at.astimezone():%Y-%m-%d %H:%M:%S}",
        )
        for job in getattr(reply, "items", [reply])
    ]
    show_table(("id", "status", "model", "rows", "created"), rows)
    if result := getattr(reply, "result", None):
        typer.echo(f"\n{result.summary()}")
    if error := getattr(reply, "error", None):
        say(f"\n{error.detail} {error.remedy}")
