"""The `unbraid` command."""

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def unbraid() -> None:
    """Separate mixed data into its hidden curves and groups."""


def main() -> None:
    from unbraid.cli import server

    for command in (server.serve, server.api, server.worker):
        app.command()(command)
    app(prog_name="unbraid")
