"""Timing, and the Markdown that the sections print."""

import os
import platform
import re
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import TypeVar

Value = TypeVar("Value")
Line = Sequence[str]
Lines = Iterable[tuple[str, Callable[[], Line]]]  # Each line's name, and what measures the rest.

_MOST_REPEATS = 5
_PATIENCE = 0.6  # Seconds after which work is not repeated.


def timed(
    work: Callable[[], Value], clock: Callable[[], float] = time.process_time
) -> tuple[float, Value]:
    """The median seconds of up to five runs, by default of this process's CPU, and the result."""
    times: list[float] = []
    while True:
        start = clock()
        value = work()
        times.append(clock() - start)
        if len(times) == _MOST_REPEATS or sum(times) > _PATIENCE:
            return median(times), value


def elapsed(work: Callable[[], object]) -> float:
    """Like `timed`, by the wall clock: for work that other processes or threads take part in."""
    return timed(work, time.perf_counter)[0]


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"


def at_most(ratio: float, target: float) -> Line:
    return times(ratio), f"≤ {target:g}×", verdict(ratio <= target)


def at_least(ratio: float, target: float) -> Line:
    return times(ratio), f"≥ {target:g}×", verdict(ratio >= target)


def verdict(is_met: bool) -> str:
    return "yes" if is_met else "**no**"


@dataclass
class Run:
    """What was asked for, and the lines that could not be measured."""

    quick: bool = False
    only: str = ""  # A regular expression for the names of the lines to measure.
    failed: list[str] = field(default_factory=list)

    def print_table(self, title: str, method: str, headings: Line, lines: Lines) -> None:
        """Print each line as soon as it has been measured. One that fails stops no other."""
        wanted = ((name, measure) for name, measure in lines if re.search(self.only, name))
        for place, (name, measure) in enumerate(wanted):
            if place == 0:
                print(f"\n## {title}\n\n{method}\n\n{_row(headings)}\n{'|---' * len(headings)}|")
            try:
                cells = measure()
            except Exception:
                traceback.print_exc()
                self.failed.append(name)
                cells = ["**failed**"]
            print(_row([name, *cells]), flush=True)


def _row(cells: Line) -> str:
    return f"| {' | '.join(cells)} |"


def hardware() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    libraries = ", ".join(f"{name} {version(name)}" for name in ("unbraid", "numpy", "scipy"))
    return (
        f"{processor}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}; "
        f"Python {platform.python_version()}, {libraries}; one thread for each fit."
    )
