"""Numbers, dates and users' own text, as they are shown."""

from datetime import datetime, timedelta
from math import floor, log10

from unbraid.results.fit import Fit
from unbraid.results.record import XValue
from unbraid.results.regression import RegressionFit

LONGEST_NAME = 60


def plain(text: str, longest: int = LONGEST_NAME) -> str:
    """Users' text on one short line, without characters that a terminal or XML would act on."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= longest else line[: longest - 1] + "…"


def component_name(fit: Fit, k: int) -> str:
    """The component's index, as in warnings and labels, and its known label if it has one."""
    name = fit.names[k]
    return f"{k} ({plain(name, 24)})" if name else str(k)


def counted(count: float, noun: str) -> str:
    return f"1 {noun}" if round(count) == 1 else f"{count:,.0f} {noun}s"


def percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "<0.1%"


def number(value: float, scale: float = 0.0) -> str:
    """`value` to the third significant digit of `scale`, which is by default the value itself."""
    if not value and not scale:
        return "0"
    decimals = 2 - floor(log10(abs(scale or value)))
    rounded = round(value, decimals) + 0.0  # The sum turns -0 into 0.
    if decimals > 6 or abs(value) >= 1e15:
        return f"{rounded:.15g}"
    grouping = "," if abs(value) >= 10_000 else ""  # Years take no comma.
    return f"{rounded:{grouping}.{max(decimals, 0)}f}"


def position(fit: RegressionFit, x: XValue) -> str:
    """A value of x, as exactly as the fit's range calls for."""
    span = (fit.grid[-1] - fit.grid[0]).item()
    if not isinstance(x, datetime):
        return number(x, span)
    if span > timedelta(days=30):
        return x.date().isoformat()
    return x.isoformat(" ", "minutes" if span > timedelta(hours=1) else "seconds")
