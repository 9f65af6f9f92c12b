"""What goes to the screen. Results go to standard output, and everything else to standard error."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import typer

from unbraid.progress import Progress, silent


def say(message: str) -> None:
    typer.echo("\n".join(map(_printable, message.split("\n"))), err=True)


def show_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[_printable(str(cell)) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("   ".join(map(str.ljust, row, widths)).rstrip())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar that vanishes at the end; nothing unless standard error is a terminal."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description:<24}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    screen = console.Console(stderr=True)
    with progress.Progress(*columns, console=screen, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda stage, done: bar.update(task, description=_printable(stage), completed=done)


def _printable(text: str) -> str:
    """Users' text, without the control codes that a terminal would act on."""
    return "".join(c if c.isprintable() else " " for c in text)
