"""What the results of both models share: their fields, and the posterior over components."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

import numpy as np

from unbraid.arrays import Array, Column, Indices, read_categories, require_same_length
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
        self, log_joint: Array, y: Array, group: Column | None, label: Column | None
    ) -> Posterior:
        """Bayes' rule, from `log_joint` (K, n): log weight plus log density, per component."""
        stray = np.log(self.background.weight) + self.background.log_pdf(y)
        log_joint = log_joint + np.log1p(-self.background.weight)
        probabilities, inlier = _normalise(log_joint)
        with np.errstate(invalid="ignore"):  # Missing rows.
            log_density = np.logaddexp(inlier, stray)
            if group is not None or label is not None:
                evidence = np.logaddexp(log_joint - np.log(self.weights)[:, None], stray)
                known = self._share_evidence(np.nan_to_num(evidence), group, label)
                probabilities = np.where(np.isnan(inlier), np.nan, known)
        return Posterior(probabilities.T, log_density, np.exp(stray - log_density))

    def _share_evidence(self, evidence: Array, group: Column | None, label: Column | None) -> Array:
        """Membership (K, n) when rows of a group share a component, or their label names it."""
        if label is not None:
            codes, names = read_categories(label, "label")
            require_same_length(y=evidence[0], label=codes)
            for code, name in enumerate(names):
                if name not in self.names:
                    message = f"No component has the label {name!r}."
                    remedy = "Leave it blank, or use a label that the fit was given."
                    raise InputError("unknown_label", message, remedy, field="label")
                others = np.arange(self.n_components) != self.names.index(name)
                evidence[np.ix_(others, codes == code)] = -1e12
        if group is not None:
            codes, _ = read_categories(group, "group")
            require_same_length(y=evidence[0], group=codes)
            pooled = np.array([np.bincount(codes + 1, row)[codes + 1] for row in evidence])
            evidence = np.where(codes < 0, evidence, pooled)
        return _normalise(evidence + np.log(self.weights)[:, None])[0]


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
