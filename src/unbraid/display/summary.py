"""What a fit found, in plain words. The terminal, notebooks and the report all show this."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unbraid.arrays import Array
from unbraid.display.wording import component_name, counted, number, percent, plain, position
from unbraid.results import MixtureFit, RegressionFit
from unbraid.results.fit import Fit

SURE = 0.95  # Below this confidence, the way through a meeting is shown as unsure.
MOST_LISTED = 6
_WIDTH = 88

Table = dict[str, list[str]]  # Cells by heading; a row for each component.


@dataclass(frozen=True)
class Summary:
    headline: str
    table: Table
    findings: list[str]
    warnings: list[str]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.table.values(), strict=True))

    def __str__(self) -> str:
        widths = [max(map(len, [heading, *cells])) for heading, cells in self.table.items()]
        table = [
            "  " + "   ".join(map(str.ljust, row, widths)).rstrip()
            for row in (list(self.table), *self.rows)
        ]
        blocks = [
            [self.headline],
            table,
            [_wrapped("- ", finding) for finding in self.findings],
            [_wrapped("Warning: ", warning) for warning in self.warnings],
        ]
        return "\n\n".join("\n".join(block) for block in blocks if block)


def summarize(fit: Fit) -> Summary:
    if isinstance(fit, RegressionFit):
        table, findings = _curve_table(fit), [*_curve_findings(fit), *_choice(fit, "curve")]
    else:
        assert isinstance(fit, MixtureFit)
        table, findings = _group_table(fit), [*_group_findings(fit), *_choice(fit, "group")]
    warnings = [plain(warning.message, 1000) for warning in fit.warnings]
    return Summary(headline(fit), table, findings, warnings)


def headline(fit: Fit) -> str:
    if isinstance(fit, RegressionFit):
        curves = counted(fit.n_components, "curve")
        found = f"{curves} of {plain(fit.y_name)} against {plain(fit.x_name)}"
    else:
        found = f"{counted(fit.n_components, 'group')} in {plain(fit.y_name)}"
    return f"{found}, from {counted(fit.n_rows, 'row')}"


def _shares(fit: Fit, noun: str) -> Table:
    table = {
        noun: [component_name(fit, k) for k in range(fit.n_components)],
        "share": [percent(weight) for weight in fit.weights],
    }
    if fit.weight_intervals is not None and fit.n_components > 1:
        table["95% interval"] = [f"{percent(a)} to {percent(b)}" for a, b in fit.weight_intervals]
    return table


def _curve_table(fit: RegressionFit) -> Table:
    has_data = fit.in_range(fit.grid)
    has_data |= ~has_data.any(axis=0)
    heights, spreads = [], []
    for k, noise in enumerate(fit.noises):
        curve = fit.curves[has_data[:, k], k]
        heights.append(_range(curve, max(float(np.ptp(curve)), noise.sd)))
        spreads.append(_range(noise.sd * fit.spread[has_data[:, k], k]))
    return _shares(fit, "curve") | {
        "has data from": [f"{position(fit, a)} to {position(fit, b)}" for a, b in fit.support],
        "height": heights,
        "noise sd": spreads,
    }


def _group_table(fit: MixtureFit) -> Table:
    sds = [component.sd for component in fit.components]
    means = [number(mean, sd) for mean, sd in zip(fit.means, sds, strict=True)]
    if fit.mean_intervals is not None:
        pairs = zip(means, fit.mean_intervals, sds, strict=True)
        means = [f"{mean} ({_range(interval, sd)})" for mean, interval, sd in pairs]
    bulk = np.column_stack([fit.quantile(0.05), fit.quantile(0.95)])
    return _shares(fit, "group") | {
        "mean" if fit.mean_intervals is None else "mean (95% interval)": means,
        "sd": [number(sd) for sd in sds],
        "90% lie in": [_range(ends, sd) for ends, sd in zip(bulk, sds, strict=True)],
    }


def _curve_findings(fit: RegressionFit) -> Iterator[str]:
    x_name = plain(fit.x_name)
    if (apart := fit.separation) and apart.x is not None:
        pair = "they" if fit.n_components == 2 else "the closest two"
        yield (
            f"The curves are easiest to tell apart at {x_name} = {position(fit, apart.x)}, "
            f"where {pair} lie {number(apart.gap)} apart: {apart.ratio:.1f} times the noise."
        )
    meetings = sorted(fit.meetings, key=lambda meeting: (meeting.confidence >= SURE, meeting.x))
    for meeting in meetings[:MOST_LISTED]:
        (first, second), confidence = meeting.components, min(meeting.confidence, 0.99)
        verb = "cross" if meeting.kind == "cross" else "touch and turn back"
        yield (
            f"Curves {first} and {second} {'' if confidence >= SURE else 'may '}{verb} "
            f"near {x_name} = {position(fit, meeting.x)} ({confidence:.0%} sure)."
        )
    if len(meetings) > MOST_LISTED:
        yield f"The result lists {counted(len(meetings) - MOST_LISTED, 'more meeting')}."
    if fit.settings.varying_weights:
        yield f"The share of rows on each curve changes with {x_name}."
    if fit.settings.varying_spread:
        yield f"The noise widens and narrows with {x_name}."
    if fit.n_components > 1 and fit.settings.noise:
        is_shared = fit.settings.noise == "shared"
        yield f"{'The curves share one' if is_shared else 'Each curve has its own'} shape of noise."


def _group_findings(fit: MixtureFit) -> Iterator[str]:
    scale = 10 * min(component.sd for component in fit.components)
    for cut in fit.cut_points:
        yield f"At {number(cut.y, scale)}, group {cut.above} takes over from group {cut.below}."
    if closest := fit.separation:
        overlap = f"{closest.overlap:.0%}" if closest.overlap >= 0.01 else "under 1%"
        pair = "groups" if fit.n_components == 2 else "two groups that overlap most"
        yield f"The {pair} have means {number(closest.gap)} apart; their overlap is {overlap}."


def _choice(fit: Fit, noun: str) -> Iterator[str]:
    """How the fit came about: the choice of K, and the method."""
    counts = [candidate.n_components for candidate in fit.candidates]
    if len(counts) > 1 and counts[0] == fit.n_components:
        yield f"The data favour {counted(counts[0], noun)}; the runner-up is {counts[1]}."
    if fit.method == "minimum_distance":
        yield "This is the minimum-distance estimate; the default method is usually more exact."


def _range(values: Array, scale: float = 0.0) -> str:
    low, high = number(values.min(), scale), number(values.max(), scale)
    return low if low == high else f"{low} to {high}"


def _wrapped(lead: str, text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=lead, subsequent_indent="  ")
