"""The commands for the jobs on a server."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from unbraid.cli.failures import FAILED, explained
from unbraid.cli.flags import ApiKey, Json, switch
from unbraid.cli.outputs import (
    STREAM,
    Plot,
    Report,
    Rows,
    Save,
    Subjects,
    check_targets,
    image_format,
)
from unbraid.cli.remote import LOCAL_SERVER, JobName, Most, Tags, Url, connect, fetch, gather
from unbraid.cli.terminal import progress_bar, say, show_table

if TYPE_CHECKING:
    from unbraid.client import Client
    from unbraid.client.operations import Output
    from unbraid.wire import Job, JobPage

app = typer.Typer(help="List, show, cancel and delete the jobs on a server.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID", help="The job's id.")]
Status = Literal["queued", "running", "succeeded", "failed", "canceled"]


@app.command("list")
@explained
def list_jobs(
    status: Annotated[Status | None, typer.Option(help="Only jobs in this state.")] = None,
    name: JobName = None,
    tag: Tags = None,
    dataset: Annotated[str | None, typer.Option(metavar="ID", help="Only jobs on this.")] = None,
    limit: Most = 20,
    as_json: Json = False,
    url: Url = LOCAL_SERVER,
    api_key: ApiKey = None,
) -> None:
    """List jobs, newest first."""
    with connect(url, api_key) as client:
        wanted = partial(client.list_jobs, status, name=name, tags=tag or (), dataset=dataset)
        page = gather(wanted, limit)
    _show(page, as_json)


@app.command()
@explained
def show(
    job_id: Id,
    wait: Annotated[bool, switch("--wait", "Wait for it to end. Outputs imply this.")] = False,
    subset: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --by: this one's fit and pictures.")
    ] = None,
    as_json: Json = False,
    save: Save = None,
    plot: Plot = None,
    report: Report = None,
    rows: Rows = None,
    subjects: Subjects = None,
    url: Url = LOCAL_SERVER,
    api_key: ApiKey = None,
) -> None:
    """Show a job and its result, and fetch its files."""
    targets = {"result": save, "report.html": report, "rows.csv": rows, "subjects.csv": subjects}
    if plot:
        targets[f"plot.{image_format(plot)}"] = plot
    check_targets([*targets.values(), STREAM if as_json else None])
    with connect(url, api_key) as client:
        if wait or subset or any(targets.values()):
            with progress_bar() as progress:
                client.wait_for_end(job_id, progress=progress)
        job = client.get_job(job_id)
        if STREAM not in targets.values():
            _show(job, as_json)
            if job.subsets and not as_json:
                _show_subsets(client, job, subset)
        for output, path in targets.items():
            if path:
                which = None if output == "rows.csv" else subset
                fetch(partial(client.download, job_id, cast("Output", output), subset=which), path)
    if job.status in ("failed", "canceled"):
        raise typer.Exit(FAILED)


@app.command()
@explained
def cancel(
    job_id: Id, as_json: Json = False, url: Url = LOCAL_SERVER, api_key: ApiKey = None
) -> None:
    """Stop a job that is queued or running."""
    with connect(url, api_key) as client:
        job = client.cancel(job_id)
    _show(job, as_json)


@app.command()
@explained
def delete(job_id: Id, url: Url = LOCAL_SERVER, api_key: ApiKey = None) -> None:
    """Delete a job and its result."""
    with connect(url, api_key) as client:
        client.delete_job(job_id)
    say(f"Deleted {job_id}")


def _show_subsets(client: "Client", job: "Job", subset: str | None) -> None:
    if subset is not None:
        typer.echo(f"\n{client.get_fit(job, subset).summary()}")
        return
    pages = [client.list_subsets(job)]
    while offset := pages[-1].next_offset:
        pages.append(client.list_subsets(job, offset=offset))
    lines = [(line.name, f"{line.rows:,}", line.verdict) for page in pages for line in page.items]
    typer.echo()
    show_table(("subset", "rows", "fit"), lines)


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
            " ".join([job.name or "", *(f"#{tag}" for tag in job.tags)]).strip(),
        )
        for job in getattr(reply, "items", [reply])
    ]
    show_table(("id", "status", "model", "rows", "created", "name"), rows)
    if result := getattr(reply, "result", None):
        typer.echo(f"\n{result.summary()}")
    if error := getattr(reply, "error", None):
        say(f"\n{error.detail} {error.remedy}")
