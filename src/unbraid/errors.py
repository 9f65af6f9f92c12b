"""The one exception tree."""

from collections.abc import Sequence


class UnbraidError(Exception):
    """The base of every error that unbraid raises on purpose."""


class InputError(UnbraidError, ValueError):
    """Data or options that cannot be used: the cause, where it is, and what to do about it.

    `code` is stable, for programs. `row` counts data rows from 1.
    """

    def __init__(
        self,
        code: str,
        message: str,
        remedy: str = "",
        *,
        field: str | None = None,
        column: str | None = None,
        row: int | None = None,
    ) -> None:
        super().__init__(code, message, remedy)
        self.code, self.message, self.remedy = code, message, remedy
        self.field, self.column, self.row = field, column, row

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".strip()


class LimitError(InputError):
    """Input past a stated limit."""


def listed(names: Sequence[str], most: int = 20) -> str:
    """Names for a message."""
    return ", ".join(repr(name[:60]) for name in names[:most]) + " and more" * (len(names) > most)
