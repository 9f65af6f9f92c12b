"""Flags made from the option classes, so that each option is defined once."""

import inspect
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

Command = TypeVar("Command", bound=Callable[..., None])


def switch(name: str, text: str, panel: str | None = None) -> Any:
    """A flag that takes no value."""
    return typer.Option(name, help=text, metavar=" ", rich_help_panel=panel)


Json = Annotated[bool, switch("--json", "Print JSON, as the HTTP API returns it.")]
ApiKey = Annotated[
    str | None,
    typer.Option(
        envvar="UNBRAID_API_KEY",
        metavar="KEY",
        help="The server's API key.",
        rich_help_panel="Server",
    ),
]

_PAPER_ONLY = "`minimum_distance` only: "
_NO_LIMIT = ("null", "none")


def flags_of(model: type[BaseModel], panel: str) -> Callable[[Command], Command]:
    """Give a command a flag for each of the model's fields. They arrive in its `**flags`."""

    def add(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        added = [_flag(name, field, panel) for name, field in model.model_fields.items()]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in own + added}
        return command

    return add


def given(model: type[BaseModel], flags: dict[str, Any]) -> dict[str, Any]:
    """The values of this model's flags, as far as the user set them."""
    values = {name: flags[name] for name in model.model_fields if flags.get(name) is not None}
    if "limits" in values:
        values["limits"] = [None if end.lower() in _NO_LIMIT else end for end in values["limits"]]
    return values


def _flag(name: str, field: FieldInfo, panel: str) -> inspect.Parameter:
    """The model checks the value, so it is passed on as text."""
    text = field.description or ""
    if text.startswith(_PAPER_ONLY):
        text = text.removeprefix(_PAPER_ONLY)
        text, panel = text[0].upper() + text[1:], "With --method minimum_distance"
    forms = list(dict.fromkeys(_forms(field.annotation)))
    is_choice = not forms[0].isupper()
    choices = f" One of: {' '.join(forms)}" + "." * forms[-1].isidentifier() if is_choice else ""
    default = "" if field.default is None else f" Default: {field.default}."
    text += " Repeatable." * (forms == ["COLUMN"])
    names = [f"--{name.replace('_', '-')}", *["-k"] * (name == "n_components")]
    option = typer.Option(
        *names,
        help=text.replace("`", "") + choices + default,
        metavar="CHOICE" if is_choice else forms[0],
        show_default=False,
        rich_help_panel=panel,
    )
    kind = {"LOW HIGH": tuple[str, str], "COLUMN": list[str]}.get(forms[0], str)
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _forms(annotation: Any) -> Iterator[str]:
    """How the values of a type are typed at a prompt."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        yield from arguments
    elif origin is tuple:
        yield "LOW HIGH"
    elif origin is list:
        yield "COLUMN"
    elif origin:
        for argument in arguments[:1] if origin is Annotated else arguments:
            yield from _forms(argument)
    else:
        yield from {int: ["N"], float: ["NUMBER"], str: ["TEXT"], bool: ["on", "off"]}.get(
            annotation, []
        )
