"""The fits of all subsets, as one object that predicts each row by its own subset's fit."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from unbraid import fits
from unbraid.arrays import Array, Column, Indices, read_categories
from unbraid.errors import InputError
from unbraid.fits import AnyFit, Fit
from unbraid.results.result import Posterior
from unbraid.saving import replacing
from unbraid.subsets.split import among, sliceable, split, take
from unbraid.wire import Document, Problem, Subset

_SHOWN = 50  # Lines of a summary.

Outcome = Fit | Problem


class SavedSet(Document):
    """A fit for each subset that has one, and a line for every subset."""

    model: Literal["subsets"]
    format_version: Literal[1] = 1
    by_name: str
    subsets: list[Subset]
    fits: dict[str, AnyFit]


class FitSet(Mapping[str, Fit]):
    """The fits by the names of their subsets. `subsets` also lists those that have none.

    Its methods are those of a fit, with `by` as one more column. Results are as wide as the
    largest K, with NaN for components that a subset lacks, and for rows that have no fit.
    """

    def __init__(self, by_name: str, subsets: list[Subset], fits: Mapping[str, Fit]) -> None:
        self.by_name, self.subsets, self._fits = by_name, subsets, fits

    @classmethod
    def of(cls, by_name: str, outcomes: Iterable[tuple[str, int, Outcome]]) -> Self:
        """From each subset's name, rows and outcome. Raises `InputError` if none has a fit."""
        lines, found = [], {}
        for name, rows, outcome in outcomes:
            lines.append(Subset.of(name, rows, outcome))
            if not isinstance(outcome, Problem):
                found[name] = outcome
        if not found:
            raise none_fitted(lines[0])
        return cls(by_name, lines, found)

    def __getitem__(self, subset: object) -> Fit:
        """By a value of `by`, or its text."""
        return self._fits[next(iter(read_categories([subset], "by")[1]), "")]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    @cached_property
    def problems(self) -> dict[str, Problem]:
        """Why each subset that has no fit could not be fitted."""
        return {line.name: line.error for line in self.subsets if line.error}

    @cached_property
    def widest(self) -> Subset:
        """A subset with the largest K."""
        return max(self.subsets, key=lambda line: line.n_components or 0)

    @cached_property
    def has_names(self) -> bool:
        return any(name for line in self.subsets for name in line.names)

    def predict(self, x: Column, *, by: Column) -> Array:
        return self._each(lambda fit, **own: [fit.predict(**own)], by, x=x)[0]

    def band(self, x: Column, level: float = 0.95, *, by: Column, **options: bool) -> list[Array]:
        return self._each(lambda fit, x: fit.band(x, level, **options), by, x=x)

    def quantile(self, x: Column, probability: float, *, by: Column) -> Array:
        return self._each(lambda fit, x: [fit.quantile(x, probability)], by, x=x)[0]

    def posterior(self, *columns: Column, by: Column, **extras: Column) -> Posterior:
        """Of (x, y), or of y alone for mixtures."""
        named = dict(zip(("x", "y")[2 - len(columns) :], columns, strict=True)) | extras
        chances, *rest = self._each(lambda f, **own: vars(f.posterior(**own)).values(), by, **named)
        has_fit = ~np.isnan(chances[:, :1])
        return Posterior(np.where(has_fit & np.isnan(chances), 0, chances), *rest)

    def predict_proba(self, *columns: Column, by: Column, **extras: Column) -> Array:
        """A component that the row's subset lacks has probability 0."""
        return self.posterior(*columns, by=by, **extras).probabilities

    def predict_labels(self, *columns: Column, by: Column, **extras: Column) -> Indices:
        return self.posterior(*columns, by=by, **extras).labels

    def score_samples(self, *columns: Column, by: Column, **extras: Column) -> Array:
        return self.posterior(*columns, by=by, **extras).log_density

    def outlier_score(self, *columns: Column, by: Column, **extras: Column) -> Array:
        return self.posterior(*columns, by=by, **extras).outlier_score

    def summary(self) -> str:
        """A line for each of the first subsets. `print` shows the same."""
        head = f"{len(self):,} of {len(self.subsets):,} subsets by {self.by_name!r} were fitted."
        lines = [f"{s.name!r}: {s.rows:,} rows; {s.verdict}" for s in self.subsets[:_SHOWN]]
        rest = len(self.subsets) - _SHOWN
        return "\n".join([head, *lines, *[f"and {rest:,} more"] * (rest > 0)])

    def __repr__(self) -> str:
        return self.summary()

    def to_json(self) -> str:
        parts = {"by_name": self.by_name, "subsets": self.subsets, "fits": dict(self._fits)}
        return SavedSet(model="subsets", **parts).model_dump_json()

    def save(self, path: str | Path) -> None:
        """Write the JSON that `unbraid.load` reads."""
        with replacing(Path(path)) as file:
            file.write(self.to_json().encode())

    def _each(
        self, ask: Callable[..., Iterable[Array]], by: Column, **given: Column
    ) -> list[Array]:
        """The arrays that `ask(fit, **columns)` gives for each subset, in the rows' order."""
        length = len(read_categories(by, "by")[0])
        columns = {k: sliceable(v, length, k) for k, v in given.items() if v is not None}
        # The widest fit comes first, with no rows if need be, and so sets the shapes.
        subsets = {self.widest.name: np.empty(0, np.intp)} | split(by)
        whole: list[Array] = []
        for name, rows in subsets.items():
            if name in self._fits:
                with among(rows):
                    parts = list(ask(self._fits[name], **take(columns, rows)))
                whole = whole or [np.full((length, *part.shape[1:]), np.nan) for part in parts]
                for array, part in zip(whole, parts, strict=True):
                    (array[:, : part.shape[1]] if part.ndim > 1 else array)[rows] = part
        return whole


Fitted = Fit | FitSet


def outcome_of(fit: Callable[[], Fit], rows: Indices) -> Outcome:
    """A subset's fit, or what is wrong with its rows."""
    try:
        with among(rows):
            return fit()
    except InputError as error:
        return Problem.from_error(error)


def none_fitted(first: Subset) -> InputError:
    assert first.error is not None
    error = first.error.to_error()
    error.message = f"No subset can be fitted. In {first.name[:60]!r}: {error.message}"
    return error


class _Kind(BaseModel):
    model: Any = None


def from_json(text: str | bytes) -> Fitted:
    """The fit or the set of fits that `to_json` wrote, in this release or an earlier one."""
    try:
        is_set = _Kind.model_validate_json(text).model == "subsets"
    except ValidationError:
        is_set = False
    if not is_set:
        return fits.from_json(text)
    try:
        saved = SavedSet.model_validate_json(text)
    except ValidationError as error:
        raise fits.unreadable(error) from None
    outcomes = [(s.name, s.rows, saved.fits.get(s.name) or s.error) for s in saved.subsets]
    known = [(name, rows, outcome) for name, rows, outcome in outcomes if outcome]
    names = {name for name, *_ in known}
    kinds = {hasattr(fit, "predict") for fit in saved.fits.values()}  # Curves, or groups.
    if len(names) != len(outcomes) or not names >= saved.fits.keys() or len(kinds) != 1:
        message = "This is not a saved set of fits: its subsets and its fits do not agree."
        raise InputError("not_a_fit", message, "Use the JSON that unbraid wrote.")
    return FitSet.of(saved.by_name, known)


def load(path: str | Path) -> Fitted:
    """The fit or the set of fits that `save` wrote."""
    return from_json(Path(path).read_bytes())
