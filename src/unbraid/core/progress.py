"""How a running fit reports, and how it is stopped."""

from collections.abc import Callable

# Called with the stage and the share done, from 0 to 1. An exception that it raises ends the fit.
Progress = Callable[[str, float], None]


def silent(stage: str, done: float) -> None:
    """Report to nobody."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """A `Progress` for the step that spans `start` to `end` of the whole."""
    return lambda stage, done: progress(stage, start + (end - start) * done)
