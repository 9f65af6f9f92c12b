"""The commands for the named models on a server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from unbraid.cli.failures import explained
from unbraid.cli.flags import ApiKey, Json
from unbraid.cli.outputs import STREAM, Rows, Save, check_targets
from unbraid.cli.remote import LOCAL_SERVER, Most, Url, connect, fetch, gather
from unbraid.cli.terminal import say, show_table
from unbraid.errors import InputError

if TYPE_CHECKING:
    from unbraid.wire import Model, ModelPage

app = typer.Typer(help="Keep fits on a server under names, and use them.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")]


@app.command()
@explained
def put(
    name: Name,
    saved: Annotated[
        Path | None, typer.Argument(metavar="FIT", help="The JSON that fit --save wrote.")
    ] = None,
    job: Annotated[str | None, typer.Option(metavar="ID", help="In place of FIT: a job.")] = None,
    as_json: Json = False,
    url: Url = LOCAL_SERVER,
    api_key: ApiKey = None,
) -> None:
    """Keep a saved fit or a job's fit, in place of any model of that name."""
    if (saved is None) == (job is None):
        raise InputError("invalid_option", "Give either a saved FIT, or a job's id with --job.")
    with connect(url, api_key) as client:
        _show(client.put_model(name, saved, job=job), as_json)


@app.command("list")
@explained
def list_models(
    limit: Most = 20, as_json: Json = False, url: Url = LOCAL_SERVER, api_key: ApiKey = None
) -> None:
    """List models, newest first."""
    with connect(url, api_key) as client:
        _show(gather(client.list_models, limit), as_json)


@app.command()
@explained
def show(
    name: Name,
    as_json: Json = False,
    save: Save = None,
    url: Url = LOCAL_SERVER,
    api_key: ApiKey = None,
) -> None:
    """Show a model, and fetch its fit."""
    check_targets([save, STREAM if as_json else None])
    with connect(url, api_key) as client:
        if save != STREAM:
            _show(client.get_model(name), as_json)
        if save:
            fetch(lambda path: client.download_model(name, path), save)


@app.command()
@explained
def predict(
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Rows, with the fitted columns.")],
    rows: Rows = STREAM,
    url: Url = LOCAL_SERVER,
    api_key: ApiKey = None,
) -> None:
    """Apply a model to a file's rows on the server, and write them as CSV."""
    check_targets([rows], inputs=[file])
    with connect(url, api_key) as client:
        fetch(lambda path: client.predict_file(name, file, path), rows or STREAM)


@app.command()
@explained
def delete(name: Name, url: Url = LOCAL_SERVER, api_key: ApiKey = None) -> None:
    """Delete a model."""
    with connect(url, api_key) as client:
        client.delete_model(name)
    say(f"Deleted {name}")


def _show(reply: "Model | ModelPage", as_json: bool) -> None:
    if as_json:
        typer.echo(reply.model_dump_json().encode())
        return
    rows = [
        (each.name, each.model, each.job or "", f"{each.created_at.astimezone():%Y-%m-%d %H:%M:%S}")
        for each in getattr(reply, "items", [reply])
    ]
    show_table(("name", "model", "job", "created"), rows)
