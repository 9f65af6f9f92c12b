"""The `unbraid` command. Each command imports what it needs when it runs, so `--help` is quick."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from unbraid.cli import jobs, local, models, server
from unbraid.cli.failures import explained
from unbraid.cli.flags import switch

app = typer.Typer(
    help="Separate mixed data into its hidden curves and groups.",
    epilog="Exit codes: 0 done; 1 the job failed or was canceled; 2 a fault in the command or "
    "the data; 3 the server was unreachable or refused; 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
_PANELS: dict[str, list[Callable[..., None]]] = {
    "Files": [local.fit, local.predict, local.inspect],
    "Server": [server.serve, server.api, server.worker],
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel, no_args_is_help=panel == "Files")(explained(command))
app.add_typer(jobs.app, name="jobs", rich_help_panel="Server")
app.add_typer(models.app, name="models", rich_help_panel="Server")


@app.callback(invoke_without_command=True)
def _common(version: Annotated[bool, switch("--version", "Print the version.")] = False) -> None:
    if version:
        from importlib import metadata

        typer.echo(f"unbraid {metadata.version('unbraid')}")
        raise typer.Exit


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal can show every name.
    app(prog_name="unbraid")
