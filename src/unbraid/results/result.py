"""What the results of both models share: their fields, and what they make of new rows."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from pydantic import ConfigDict, model_validator, with_config

from unbraid.arrays import (
    Array,
    Column,
    Indices,
    read_categories,
    read_ids,
    read_numbers,
    require_same_length,
)
from unbraid.errors import InputError
from unbraid.model.data import Data, as_subjects
from unbraid.model.joint import JointModel
from unbraid.model.model import Model
from unbraid.options import Method
from unbraid.record import Matrix, Record, Vector
from unbraid.results.density import Background, DensityTable
from unbraid.results.diagnostics import Candidate, Convergence, FitWarning, Separation, Settings
from unbraid.results.migration import from_format_1
from unbraid.saving import replacing

_BLOCK = 1 << 17  # Entries in one block of (components, atoms, rows) work, which fits the cache.

# The spec does without the docstrings of these internals. Reading them from their source, again
# for each kind of result, would take most of the time of a first `load`.
for _parameters in (Model, JointModel):
    with_config(ConfigDict(use_attribute_docstrings=False))(_parameters)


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
    """Columns beside x and y, as the fit took them."""

    sample_weight: Column | None
    group: Column | None
    label: Column | None
    exposure: Column | None
    trials: Column | None


class Result(Record):
    format_version: Literal[2] = 2
    method: Method
    n_components: int
    weights: Vector
    """(K,) each component's share of the rows; heaviest first, unless `order` was "mean"."""
    warnings: list[FitWarning]
    weight_intervals: Matrix | None = None
    """(K, 2) 95% intervals."""
    names: list[str | None]
    """For each component, the value of the `label` column that it stands for, if any."""
    n_rows: float
    """The rows fitted, counted by `sample_weight`."""
    y_name: str = "y"
    exposure_name: str | None = None
    trials_name: str | None = None
    densities: DensityTable
    """For curves, the noise densities; for a mixture, the component densities."""
    background: Background
    separation: Separation | None = None
    candidates: list[Candidate] = []  # noqa: RUF012
    """The values of K that were compared, best first."""
    settings: Settings
    convergence: Convergence

    log_likelihood: float | None = None
    """Of the independent rows that the fitted ones are worth, in y's own units."""
    effective_parameters: float | None = None
    """The model's effective degrees of freedom."""
    bic: float | None = None
    """−2 log_likelihood + effective_parameters · log rows; lower is better."""
    log_evidence: float | None = None
    """Laplace's approximation to the log marginal likelihood; higher is better."""
    parameters: Model
    """The model itself, from which every prediction is made. Other fields are views of it."""
    covariance_root: Matrix | None = None
    """C, such that C Cᵀ is the covariance of the parameters."""

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, fields: Any) -> Any:
        is_old = isinstance(fields, dict) and fields.get("format_version") == 1
        return from_format_1(fields) if is_old else fields

    @property
    def typical_size(self) -> float:
        """The median exposure or number of trials; 1 without them."""
        return float(getattr(self.parameters.family, "typical_size", 1))

    @property
    def fitted_names(self) -> dict[str, list[str]]:
        """The names of the columns of x, if there is one, and of y."""
        return {"y": [self.y_name]}

    @property
    def size_names(self) -> dict[str, str]:
        """The name of the exposure or of the trials, by its role, if the fit had either."""
        names = {"exposure": self.exposure_name, "trials": self.trials_name}
        return {role: name for role, name in names.items() if name}

    @property
    def category_names(self) -> list[str]:
        """The covariates that are categories."""
        return []

    def read_y(self, y: Column) -> Array:
        """y as the numbers that the fit takes."""
        return read_numbers(y, "y")

    def to_json(self) -> str:
        return self.model_dump_json()

    def save(self, path: str | Path) -> None:
        """Write the JSON that `unbraid.load` reads."""
        with replacing(Path(path)) as file:
            file.write(self.to_json().encode())

    def _posterior(self, x: Array | None, y: Column, **extras: Unpack[RowExtras]) -> Posterior:
        """At x in standard units."""
        data, is_complete = self._data(x, self.read_y(y), extras)
        model, size = self.parameters, len(is_complete)
        step = max(_BLOCK // model.row_cost, 1000)
        is_joint = data.label is not None or data.subject is not None
        if 0 < len(data) == size <= step and not is_joint:
            return self._of_block(data)
        found = Posterior(*(np.full(s, np.nan) for s in ((size, model.count), size, size)))
        places, alone = np.flatnonzero(is_complete), replace(data, label=None, subject=None)
        for start in range(0, len(data), step):
            block = self._of_block(alone.select(rows := slice(start, start + step)))
            for whole, part in zip(vars(found).values(), vars(block).values(), strict=True):
                whole[places[rows]] = part
        if len(data) and is_joint:
            posterior = model.posterior(data)
            found.probabilities[places] = posterior.probabilities.T
            found.outlier_score[places] = posterior.outlier_score
        return found

    def _of_block(self, data: Data) -> Posterior:
        own = self.parameters.posterior(data)
        probabilities = np.ascontiguousarray(own.probabilities.T)
        return Posterior(probabilities, own.log_density + data.log_jacobian, own.outlier_score)

    def _data(self, x: Array | None, y: Array, extras: RowExtras) -> tuple[Data, Array]:
        """The complete rows, and which those are."""
        if unknown := extras.keys() - RowExtras.__annotations__.keys():
            raise TypeError(f"There is no argument {unknown.pop()!r}.")
        given = {name: column for name, column in extras.items() if column is not None}
        group = read_ids(given.pop("group"), "group") if "group" in given else None
        label = self._components(given.pop("label")) if "label" in given else None
        numbers = {name: read_numbers(column, name) for name, column in given.items()}
        require_same_length(y=y, x=x, group=group, label=label, **numbers)
        weights = numbers.pop("sample_weight", None)
        counts = np.ones(len(y)) if weights is None else np.nan_to_num(weights).clip(0)
        family = self.parameters.family
        size = family.checked(y, **numbers)
        any_cell = y if y.ndim == 1 else np.fmax.reduce(y, axis=1)
        is_complete = ~np.isnan(
            any_cell
            + (0 if x is None else x if x.ndim == 1 else x.sum(axis=1))
            + (0 if size is None else size)
        )
        rows = slice(None) if is_complete.all() else is_complete
        counts = counts[rows] / self.settings.design_effect
        data = replace(
            family.read(y[rows], counts, None if size is None else size[rows]),
            x=None if x is None else x[rows],
            label=None if label is None else label[rows],
            subject=None if group is None else as_subjects(group[rows]),
        )
        return data, is_complete

    def _components(self, label: Column) -> Indices:
        """The component that each row's label names, or -1."""
        codes, names = read_categories(label, "label")
        if unknown := [name for name in names if name not in self.names]:
            message = f"No component has the label {unknown[0]!r}."
            remedy = "Leave it blank, or use a label that the fit was given."
            raise InputError("unknown_label", message, remedy, field="label")
        return np.asarray(np.array([*map(self.names.index, names), -1])[codes])

    def _sample(
        self, places: Data, seed: int | None, exposure: Column | None, trials: Column | None
    ) -> tuple[Array, Indices]:
        given = {"exposure": exposure, "trials": trials}
        numbers = {
            name: read_numbers(column, name) for name, column in given.items() if column is not None
        }
        require_same_length(x=places.y, **numbers)
        size = self.parameters.family.checked(np.zeros(len(places)), **numbers)
        return self.parameters.sample(places, size, np.random.default_rng(seed))

    def _require_covariance(self) -> Array:
        if self.covariance_root is None:
            remedy = "Fit again with the default method."
            raise InputError("no_band", "This fit holds no covariance.", remedy, field="method")
        return self.covariance_root


def require_probability(value: float, field: str) -> None:
    if not 0 < value < 1:
        message = f"{field} cannot be {value!r}."
        raise InputError("invalid_option", message, "Give a number between 0 and 1.", field=field)
