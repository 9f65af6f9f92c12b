"""The files that a command writes."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from unbraid.cli.terminal import say
from unbraid.errors import InputError
from unbraid.saving import replacing

STREAM = Path("-")


def _output(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar="FILE", help=text, dir_okay=False, rich_help_panel="Output"
    )
    return option


Save = Annotated[Path | None, _output("Write the fit as JSON, for predict or unbraid.load.")]
Plot = Annotated[Path | None, _output("Write the picture, as .png or .svg.")]
Report = Annotated[Path | None, _output("Write a self-contained HTML report.")]
Rows = Annotated[Path | None, _output("Write the rows with their groups as CSV; - prints them.")]
Subjects = Annotated[Path | None, _output("With --group: write a row for each subject, as CSV.")]


def check_targets(targets: Iterable[Path | None], *, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse before any work is done what could not be written, or would destroy something."""
    taken = [path for path in inputs if path and path != STREAM]
    for path in filter(None, targets):
        if not path.parent.is_dir():
            raise InputError(
                "bad_path", f"There is no folder {str(path.parent)!r}.", "Create it first."
            )
        if any(_is_same(path, other) for other in taken):
            message = f"{str(path)!r} is named twice, and writing it would destroy what it holds."
            raise InputError("bad_path", message, "Give each output a file of its own.")
        taken.append(path)


def image_format(path: Path) -> str:
    if (suffix := path.suffix[1:].lower()) not in ("png", "svg"):
        remedy = "End its name with .png or .svg."
        raise InputError("bad_path", f"{str(path)!r} is not the name of a picture.", remedy)
    return suffix


def write(path: Path, content: Iterable[bytes]) -> None:
    if path == STREAM:
        sys.stdout.buffer.writelines(content)
        sys.stdout.buffer.flush()
        return
    with replacing(path) as file:
        file.writelines(content)
    say(f"Wrote {path}")


def _is_same(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.is_file() and path.samefile(other)
    return path.resolve() == other.resolve()
