"""What the results of both models share: their fields, and the posterior over components."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

import numpy as np

from unbraid.arrays import Array, Column, Indices, Mask, read_categories, require_same_length
from unbraid.errors import InputError
from unbraid.options import Method
from unbraid.results.density import Background, DensityTable
from unbraid.results.diagnostics import Candidate, Convergence, FitWarning, Separation, Settings
from unbraid.results.record import Matrix, Record, Vector

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Posterior:
    """What a fit makes of some rows. A row with a missing value has NaN, and the label -1."""

    probabilities: Array  # (n, K): membership, given that the row is no stray.
    log_density: Array  # (n,)
    outlier_score: Array  # (n,): the probability that the row is a stray.

    @property
    def labels(self) -> Indices:
        """The likeliest component of each row; -1 for a stray."""
        return np.where(self.outlier_score <= 0.5, self.probabilities.argmax(axis=1), -1)


class RowExtras(TypedDict, total=False):
    """Columns that a picture takes beside x and y, as the fit did."""

    sample_weight: Column | None
    group: Column | None
    label: Column | None


class Fit(Record):
    format_version: Literal[1] = 1
    method: Method
    n_components: int
    weights: Vector
    """(K,) each component's share of the rows, heaviest first: the order of every other array."""
    warnings: list[FitWarning]
    weight_intervals: Matrix | None = None
    """(K, 2) 95% intervals."""
    names: list[str | None]
    """For each component, the value of the `label` column that it stands for, if any."""
    n_rows: float
    """The rows fitted, counted by `sample_weight`."""
    y_name: str = "y"
    densities: DensityTable
    """For curves, the noise densities; for a mixture, the component densities."""
    background: Background
    separation: Separation | None = None
    candidates: list[Candidate] = []  # noqa: RUF012
    """The values of K that were compared, best first."""
    settings: Settings
    convergence: Convergence

    def to_json(self) -> str:
        return self.model_dump_json()

    def save(self, path: str | Path) -> None:
        """Write the JSON that `unbraid.load` reads."""
        Path(path).write_text(self.to_json(), encoding="utf-8")

    def summary(self) -> str:
        """What was found, in plain words, with the warnings. `print(fit)` shows the same."""
        from unbraid.display.summary import summarize

        return str(summarize(self))

    def plot(self, *columns: Column, **extras: Unpack[RowExtras]) -> "Figure":
        """Draw the fit over its preview of the data, or over `columns`: (x, y), or y alone."""
        from unbraid.display import figures, rows

        return figures.plot(self, rows.read(self, columns, **extras))

    def image(self, format: str, *columns: Column, **extras: Unpack[RowExtras]) -> bytes:
        """The plot as the bytes of a "png", "svg" or "pdf" file. Safe in a server's threads."""
        from unbraid.display import figures, rows

        return figures.image(self, rows.read(self, columns, **extras), format)

    def report(
        self, *columns: Column, path: str | Path | None = None, **extras: Unpack[RowExtras]
    ) -> str:
        """The plot and the summary as one self-contained HTML page, also written to `path`."""
        from unbraid.display import html, rows

        page = html.report(self, rows.read(self, columns, **extras))
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from unbraid.display.html import notebook_summary

        return notebook_summary(self)

    def _posterior(
        self,
        log_joint: Array,
        y: Array,
        group: Column | None,
        label: Column | None,
        within_groups: Callable[[Indices], Array] | None = None,
    ) -> Posterior:
        """Bayes' rule, from `log_joint` (K, n): log weight plus log density, per component.

        `within_groups` gives what takes its place when rows are judged by their group codes.
        """
        stray = np.log(self.background.weight) + self.background.log_pdf(y)
        log_odds, log_weights = np.log1p(-self.background.weight), np.log(self.weights)[:, None]
        probabilities, inlier = _normalise(log_joint + log_odds)
        with np.errstate(invalid="ignore"):  # Missing rows.
            log_density = np.logaddexp(inlier, stray)
            if group is not None or label is not None:
                codes = np.full(len(y), -1) if group is None else read_categories(group, "group")[0]
                require_same_length(y=y, group=codes)
                log_joint = within_groups(codes) if within_groups else log_joint
                evidence = np.nan_to_num(np.logaddexp(log_joint + log_odds - log_weights, stray))
                if label is not None:
                    evidence[self._ruled_out(label, y)] = -1e12
                pooled = np.array([np.bincount(codes + 1, row)[codes + 1] for row in evidence])
                known = _normalise(np.where(codes < 0, evidence, pooled) + log_weights)[0]
                probabilities = np.where(np.isnan(inlier), np.nan, known)
        return Posterior(probabilities.T, log_density, np.exp(stray - log_density))

    def _ruled_out(self, label: Column, y: Array) -> Mask:
        """(K, n) the components that each row's label excludes."""
        codes, names = read_categories(label, "label")
        require_same_length(y=y, label=codes)
        if unknown := [name for name in names if name not in self.names]:
            message = f"No component has the label {unknown[0]!r}."
            remedy = "Leave it blank, or use a label that the fit was given."
            raise InputError("unknown_label", message, remedy, field="label")
        own = np.array([*map(self.names.index, names), -1])[codes]
        return np.asarray((own >= 0) & (own != np.arange(self.n_components)[:, None]))


def _normalise(logs: Array) -> tuple[Array, Array]:
    """exp(logs) scaled to sum to 1 down each column, and the log of each column's sum."""
    top = logs.max(axis=0)
    shares = np.exp(np.maximum(logs - top, -700))
    total = shares.sum(axis=0)
    return shares / total, top + np.log(total)


def require_probability(value: float, field: str) -> None:
    if not 0 < value < 1:
        message = f"{field} cannot be {value!r}."
        raise InputError("invalid_option", message, "Give a number between 0 and 1.", field=field)
