"""What the commands that call a server share."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from unbraid.cli.outputs import STREAM, write
from unbraid.cli.terminal import say

if TYPE_CHECKING:
    from unbraid.client import Client
    from unbraid.wire import Page

LOCAL_SERVER = "http://127.0.0.1:8000"

Url = Annotated[
    str, typer.Option(envvar="UNBRAID_URL", help="The server.", rich_help_panel="Server")
]
Most = Annotated[int, typer.Option(min=1, help="The most to list.")]
JobName = Annotated[
    str | None, typer.Option(metavar="TEXT", help="The job's name.", rich_help_panel="Server")
]
Tags = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", help="A tag of the job. Repeatable.", rich_help_panel="Server"),
]
Listing = TypeVar("Listing", bound="Page[Any]")

_PAGE = 100


def connect(url: str, api_key: str | None) -> "Client":
    from unbraid.client import Client

    return Client(url, api_key)


def gather(read_page: Callable[..., Listing], most: int) -> Listing:
    """As many pages as hold `most` items, as one."""
    page = read_page(limit=min(most, _PAGE))
    while page.next_cursor and (left := most - len(page.items)) > 0:
        more = read_page(limit=min(left, _PAGE), cursor=page.next_cursor)
        page = more.model_copy(update={"items": page.items + more.items})
    return page


def fetch(download: Callable[[Path], None], path: Path) -> None:
    if path != STREAM:
        download(path)
        say(f"Wrote {path}")
        return
    with TemporaryDirectory() as folder:  # A retry starts again, which a pipe cannot.
        download(copy := Path(folder, "copy"))
        with copy.open("rb") as file:
            write(STREAM, file)
