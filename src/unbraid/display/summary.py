"""What a fit found, in plain words. The terminal, notebooks and the report all show this."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unbraid.display.cautions import cautions, notes
from unbraid.display.covariates import (
    coefficient_table,
    component_table,
    effect_findings,
    effect_table,
)
from unbraid.display.membership import Tally, tally
from unbraid.display.previews import Groups, stand_ins
from unbraid.display.profiles import column_findings, column_table
from unbraid.display.recording import recording
from unbraid.display.rows import Rows
from unbraid.display.wording import (
    Notation,
    Table,
    component_name,
    counted,
    is_counted,
    noun,
    number,
    percent,
    place_name,
    plain,
    position,
    quantity,
    some,
)
from unbraid.results import AdditiveResult, ColumnsResult, MixtureResult, RegressionResult, Result
from unbraid.results.diagnostics import SURE

MOST_LISTED = 6
_WIDTH, _MOST_LINES = 88, 50
_NEGLIGIBLE = 1e-12  # Of the highest curve: how a log scale holds a curve of zeros.


@dataclass(frozen=True)
class Summary:
    headline: str
    table: Table
    """A row for each component."""
    more: dict[str, Table]
    """Further tables, by title."""
    findings: list[str]
    warnings: list[str]
    notes: list[str]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.table.values(), strict=True))

    def __str__(self) -> str:
        blocks = [
            [self.headline],
            _lines(self.table),
            [_wrapped("- ", finding) for finding in self.findings],
            *([f"{title}:", *_lines(table)] for title, table in self.more.items()),
            [_wrapped("Warning: ", warning) for warning in self.warnings],
            [_wrapped("Note: ", note) for note in self.notes],
        ]
        return "\n\n".join("\n".join(block) for block in blocks if block)


def summarize(fit: Result, rows: Rows | None = None) -> Summary:
    """With `rows`, the table also counts each component's."""
    is_exact = rows is not None and not rows.is_preview
    judged = rows or stand_ins(fit)
    counts, more = judged and tally(fit, judged), {}
    if isinstance(fit, RegressionResult):
        shapes, findings = _curve_table(fit), _curve_findings(fit)
        more = coefficient_table(fit)
    elif isinstance(fit, AdditiveResult):
        shapes, findings = component_table(fit), effect_findings(fit)
        more = effect_table(fit) | coefficient_table(fit)
    elif isinstance(fit, ColumnsResult):
        shapes, findings = column_table(fit), column_findings(fit)
    else:
        assert isinstance(fit, MixtureResult)
        shapes, findings = _group_table(fit), _group_findings(fit)
    table = _shares(fit) | (_members(counts, is_exact) if rows and counts else {}) | shapes
    sureness = _sureness(fit, counts, is_exact) if counts else ()
    found = [*sureness, *findings, *_choice(fit), *recording(fit)]
    return Summary(headline(fit), table, more, found, cautions(fit), notes(fit))


def headline(fit: Result) -> str:
    if isinstance(fit, RegressionResult):
        curves = counted(fit.n_components, "curve")
        found = f"{curves} of {quantity(fit)} against {plain(fit.x_name)}"
    elif isinstance(fit, AdditiveResult):
        names = [plain(name, 24) for name in fit.x_names]
        against = some(names) if len(names) <= 3 else f"{len(names)} covariates"
        found = f"{counted(fit.n_components, noun(fit))} of {quantity(fit)} against {against}"
    elif isinstance(fit, ColumnsResult):
        found = f"{counted(fit.n_components, 'group')} in {len(fit.columns)} columns"
    else:
        found = f"{counted(fit.n_components, 'group')} in {quantity(fit)}"
    return f"{found}, from {counted(fit.n_rows, 'row')}"


def _shares(fit: Result) -> Table:
    table = {
        noun(fit): [component_name(fit, k) for k in range(fit.n_components)],
        "share": [percent(weight) for weight in fit.weights],
    }
    if fit.weight_intervals is not None and fit.n_components > 1:
        table["95% interval"] = [f"{percent(a)} to {percent(b)}" for a, b in fit.weight_intervals]
    return table


def _members(counts: Tally, is_exact: bool) -> Table:
    mark = "" if is_exact else "≈"
    table = {"rows": [f"{mark}{rows:,.0f}" for rows in counts.rows]}
    if len(counts.rows) > 1:
        pairs = zip(counts.sure, counts.rows, strict=True)
        table[f"rows {SURE:.0%} sure"] = [mark + percent(a / b) if b else "–" for a, b in pairs]
    return table


def _curve_table(fit: RegressionResult) -> Table:
    has_data = fit.in_range(fit.grid)
    has_data |= ~has_data.any(axis=0)
    y = Notation.of(fit.curves[has_data])
    heights, spreads = [], []
    for k, noise in enumerate(fit.noises):
        curve = fit.curves[has_data[:, k], k]
        is_zero = not _is_linear(fit) and curve.max() < _NEGLIGIBLE * fit.curves.max()
        scale = max(float(np.ptp(curve)), noise.sd) * _is_linear(fit)
        heights.append("0" if is_zero else y.span(*curve, scale=scale))
        spreads.append("0" if is_zero else number(*noise.sd * fit.spread[has_data[:, k], k]))
    table = {"has data from": [position(fit, *ends) for ends in fit.support], "height": heights}
    return table if is_counted(fit) else table | {"noise sd": spreads}


def _group_table(fit: MixtureResult) -> Table:
    y, groups = Notation.of(fit.y_range), Groups.of(fit)

    def cells(k: int) -> tuple[str, str, str]:
        if (point := groups.points[k]) is not None:
            return (value := y.span(point, scale=point / 1000)), "0", value
        mean, sd = y.span(fit.means[k], scale=groups.sds[k]), groups.sds[k]
        if fit.mean_intervals is not None:
            mean += f" ({y.span(*fit.mean_intervals[k], scale=sd)})"
        return mean, number(sd), y.span(*groups.bulks[k], scale=sd * _is_linear(fit))

    means, sds, bulks = map(list, zip(*map(cells, range(fit.n_components)), strict=True))
    heading = "mean" if fit.mean_intervals is None else "mean (95% interval)"
    return {heading: means, "sd": sds, "90% lie in": bulks}


def _is_linear(fit: Result) -> bool:
    """On other scales, a number is written to its own third digit, not to that of a spread."""
    return fit.settings.scale == "linear"


def _sureness(fit: Result, counts: Tally, is_exact: bool) -> Iterator[str]:
    total, sure = counts.rows.sum(), counts.sure.sum()
    if fit.n_components == 1 or not total:
        return
    claim = f"of the rows are at least {SURE:.0%} sure of their {noun(fit)}"
    if not is_exact:
        yield f"Judged by position alone, about {sure / total:.0%} {claim}."
    elif sure == total:
        yield f"All {claim}."
    else:
        doubtful = counted(total - sure, "row")
        yield f"{percent(sure / total)} {claim}, which leaves {doubtful} in doubt."


def _curve_findings(fit: RegressionResult) -> Iterator[str]:
    x_name = plain(fit.x_name)
    if (apart := fit.separation) and apart.x is not None:
        pair = "they" if fit.n_components == 2 else "the closest two"
        yield (
            f"The curves are easiest to tell apart at {place_name(fit, apart.x)}, "
            f"where {pair} lie {number(apart.gap)} apart: {apart.ratio:.1f} times the noise."
        )
    meetings = sorted(fit.meetings, key=lambda meeting: (meeting.confidence >= SURE, meeting.x))
    for meeting in meetings[:MOST_LISTED]:
        (first, second), confidence = meeting.components, min(meeting.confidence, 0.99)
        verb = "cross" if meeting.kind == "cross" else "touch and turn back"
        yield (
            f"Curves {first} and {second} {'' if confidence >= SURE else 'may '}{verb} "
            f"near {place_name(fit, meeting.x)} ({confidence:.0%} sure)."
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


def _group_findings(fit: MixtureResult) -> Iterator[str]:
    y, groups = Notation.of(fit.y_range), Groups.of(fit)
    for cut in fit.cut_points:
        if any(groups.points[k] is not None for k in (cut.below, cut.above)):
            continue  # A point mass begins and ends at its value.
        scale = 10 * groups.sds[[cut.below, cut.above]].min()
        place = y.span(cut.y, scale=min(scale, np.inf if _is_linear(fit) else cut.y))
        if cut.interval:
            interval = y.span(*cut.interval, scale=min(scale, 10 * np.ptp(cut.interval)))
            place += f" (95% interval {interval})"
        yield f"At {place}, group {cut.above} takes over from group {cut.below}."
    if fit.n_components == 1:
        yield "One group does not rule out several that overlap without a valley between them."
    if closest := fit.separation:
        overlap = f"{closest.overlap:.0%}" if closest.overlap >= 0.01 else "under 1%"
        pair = "groups" if fit.n_components == 2 else "two groups that overlap most"
        yield f"The {pair} have means {number(closest.gap)} apart; their overlap is {overlap}."


def _choice(fit: Result) -> Iterator[str]:
    """How the fit came about: the choice of K, and the method."""
    counts = [candidate.n_components for candidate in fit.candidates]
    if len(counts) > 1 and counts[0] == fit.n_components:
        yield f"The data favour {counted(counts[0], noun(fit))}; the runner-up is {counts[1]}."
    if fit.method == "minimum_distance":
        yield "This is the minimum-distance estimate; the default method is usually more exact."


def _lines(table: Table) -> list[str]:
    widths = [max(map(len, [heading, *cells])) for heading, cells in table.items()]
    rows = [tuple(table), *zip(*table.values(), strict=True)]
    lines = ["  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if (left := len(lines) - 1 - _MOST_LINES) > 1:
        return [*lines[:-left], f"  and {left:,} more, which the report and the result hold"]
    return lines


def _wrapped(lead: str, text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=lead, subsequent_indent="  ")
