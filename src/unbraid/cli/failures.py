"""Errors as a message and an exit code, with no traceback."""

import re
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

import typer

from unbraid.cli.terminal import say
from unbraid.errors import InputError, UnbraidError

P = ParamSpec("P")

FAILED, BAD_INPUT, NO_SERVICE = 1, 2, 3

# Messages name options as Python and HTTP do. Quoted text is the user's own, and stays.
_OPTION = re.compile(
    r"'[^']*'|\b(n_components|sample_weight|date_order|first_year|header_row|grid_size|x_bandwidth"
    r"|varying_weights|varying_spread|bootstrap(?==)|(?<=option )decimal|(?<=set )delimiter)\b"
)


def explained(command: Callable[P, None]) -> Callable[P, None]:
    @wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            return command(*args, **kwargs)
        except BrokenPipeError:
            raise  # The reader of our output has had enough, and typer ends quietly.
        except InputError as error:
            message, code = _OPTION.sub(_as_flag, str(error)), BAD_INPUT
        except UnbraidError as error:
            message, code = str(error), _exit_code(error)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            code = BAD_INPUT if error.filename else FAILED
        say(f"Error: {message}")
        raise typer.Exit(code)

    return run


def _as_flag(match: re.Match[str]) -> str:
    return f"--{match[1].replace('_', '-')}" if match[1] else match[0]


def _exit_code(error: UnbraidError) -> int:
    from unbraid.client import JobError, ServiceError

    is_refusal = isinstance(error, ServiceError) and not isinstance(error, JobError)
    return NO_SERVICE if is_refusal else FAILED
