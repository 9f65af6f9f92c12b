"""How a running fit reports, and how it is stopped."""

from collections.abc import Callable
from itertools import count

# Called with the stage and the share done, from 0 to 1. An exception that it raises ends the fit.
Progress = Callable[[str, float], None]


def silent(stage: str, done: float) -> None:
    """Report to nobody."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """A `Progress` for the step that spans `start` to `end` of the whole."""
    return lambda stage, done: progress(stage, start + (end - start) * done)


def ticker(progress: Progress, stage: str, halfway: float) -> Callable[[], None]:
    """For work of unknown length: each call reports, and `halfway` calls reach one half."""
    calls = count(1)
    return lambda: progress(stage, 1 - 1 / (1 + next(calls) / halfway))
