"""The fields that curves and groups have in common."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtri

from unbraid.arrays import Array, Indices
from unbraid.diagnostics import warnings
from unbraid.diagnostics.overlap import MOST_OVERLAP
from unbraid.fitting.choice import RIVAL
from unbraid.fitting.estimate import Estimate, Outcome, Totals
from unbraid.fitting.frame import as_data
from unbraid.fitting.information import Information, weight_columns
from unbraid.fitting.sample import Sample
from unbraid.fitting.valleys import is_known
from unbraid.model.axis import Axis
from unbraid.model.covariance import Layout, lengths
from unbraid.model.families import Continuous
from unbraid.model.model import Model, Posterior
from unbraid.model.shape import Atoms, expanded
from unbraid.options import FitOptions
from unbraid.reporting.bootstrap import Resamples
from unbraid.results.density import Background
from unbraid.results.diagnostics import Candidate, Convergence, FitWarning, Separation, Settings

Z = float(ndtri(0.975))
Pair = tuple[int, int]
_CONVERGED = 1.0  # A last step worth less moved no estimate by much over its standard error.
_FEW_SUBJECTS = 10  # For each component.
_DIGITS = 5  # Of numbers that are only drawn, or only make intervals.


@dataclass(frozen=True)
class Report:
    """An estimate, heaviest first, beside what it was made from."""

    estimate: Estimate
    order: Indices  # Each component's number in the fit.
    sample: Sample
    options: FitOptions
    axes: tuple[Axis, ...] = ()

    @cached_property
    def model(self) -> Model:
        return replace(self.estimate.state.model, axes=self.axes)

    @property
    def posterior(self) -> Posterior:
        return self.estimate.state.posterior

    @cached_property
    def root(self) -> Array | None:
        """Of the covariance. The paper's method has none."""
        if self.options.method != "likelihood":
            return None
        return Information.of(self.estimate.state).covariance_root

    def strays_among(self, rows: Sample) -> float:
        """As the posterior marks them."""
        if not len(rows.y):
            return 0.0
        if rows.label is not None:
            rows = replace(rows, label=np.r_[np.argsort(self.order), -1][rows.label])
        data = as_data(rows, self.model.family, self.axes)
        return Totals.of(self.model.posterior(data)).strays

    def fields(
        self, strays: float, doubts: list[FitWarning], resamples: Resamples | None, **settings: Any
    ) -> dict[str, Any]:
        """`strays` counts independent rows."""
        model, sample, estimate = self.model, self.sample, self.estimate
        reach = np.array(model.family.reach if isinstance(model.family, Continuous) else (-1, 1))
        ends = model.family.inverse(reach)
        intervals = resamples and resamples.intervals(lambda model: model.weights)
        strays = round(strays * sample.design_effect, 6)
        subject = self.posterior.data.subject
        if subject is not None and subject.max() + 1 < _FEW_SUBJECTS * model.count:
            doubts = [*doubts, warnings.few_subjects(int(subject.max()) + 1)]
        return search_fields(estimate, self.order, sample, strays, doubts) | {
            "method": self.options.method,
            "weights": model.weights,
            "weight_intervals": intervals
            if self.root is None
            else self._weight_intervals(self.root),
            "exposure_name": None if sample.exposure is None else "exposure",
            "trials_name": None if sample.trials is None else "trials",
            "background": Background(
                rows=strays, weight=model.stray_weight, centre=ends.mean(), scale=np.ptp(ends) / 2
            ),
            "settings": Settings(**self._settings() | settings),
            **({} if self.root is None else self._criteria()),
            "parameters": model,
            "covariance_root": None if self.root is None else _triangular(self.root),
        }

    def blurred(self, overlaps: dict[Pair, tuple[int, float]]) -> list[Pair]:
        """The pairs that the data cannot tell apart."""
        overlapping = {pair for pair, (_, share) in overlaps.items() if share > MOST_OVERLAP}
        pairs = overlapping.union(self.estimate.unparted)
        return sorted(pair for pair in pairs if not is_known(self.posterior, *pair))

    def separation(self, overlaps: dict[Pair, tuple[int, float]]) -> tuple[Separation, int] | None:
        """Of the closest pair, and the row at which it is measured."""
        posterior, found = self.posterior, []
        for pair, (row, share) in overlaps.items():
            means = self.model.means(posterior.data.select(slice(row, row + 1)))[pair, 0]
            ratio = abs(posterior.gaps(*pair)[row])
            found.append((Separation(gap=np.ptp(means), ratio=ratio, overlap=share), row))
        return max(found, key=lambda s: (round(s[0].overlap, 6), -s[0].ratio), default=None)

    def in_own_units(self, noise: Atoms, height: float = 0.0, spread: float = 1.0) -> Atoms:
        """The density of y at one height, as Gaussian atoms. On a curved scale, nearly so."""
        family, atoms = self.model.family, noise.moved(height, spread)
        if family.scale.name == "linear":
            return atoms.moved(family.centre, family.unit)
        atoms = expanded(atoms)
        y = family.inverse(atoms.positions)
        sigmas = np.hypot(
            atoms.sigmas, 0 if isinstance(family, Continuous) else family.grain(atoms.positions)
        )
        return Atoms(
            atoms.log_masses,
            y,
            np.maximum(sigmas / family.slope(y), 1e-9 * family.inverse(np.zeros(1))),
        )

    def _criteria(self) -> dict[str, float]:
        state, model, data = self.estimate.state, self.model, self.posterior.data
        log_likelihood, root = self.estimate.totals.log_likelihood, model.subject_root
        freedom = sum(solution.freedom.sum() for solution in state.solutions.values())
        # A noise's total mass is fixed, and its mean is the curve's.
        freedom += sum(
            len(shape.parameters) - 1 - (model.curves is not None) for shape in model.noises
        )
        freedom += (
            (model.count if model.log_weights is None else 0)
            - 1
            + root.any() * len(root) * (len(root) + 1) / 2
        )
        return {
            "log_likelihood": log_likelihood,
            "effective_parameters": freedom,
            "bic": freedom * np.log(data.size) - 2 * log_likelihood,
            "log_evidence": state.evidence - self.posterior.log_likelihood + log_likelihood,
        }

    def _weight_intervals(self, root: Array) -> Array:
        """Symmetric in log odds. Where weights vary, the rows' x add their own variance."""
        data, weights = self.posterior.data, self.model.weights
        local, shares = self.posterior.weights * np.ones(len(data)), data.draws / data.draws.sum()
        columns = weight_columns(self.estimate.state)
        loadings = np.zeros((len(weights), root.shape[1]))
        for j, block in enumerate(Layout(self.model).weights):
            slopes = local * ((np.arange(len(weights)) == j)[:, None] - local[j])
            loadings += (slopes * shares) @ columns.T @ root[block]
        from_x = (local - (local @ shares)[:, None]) ** 2 @ shares / data.draws.sum()
        errors = np.sqrt(lengths(loadings) ** 2 + from_x) / (weights * (1 - weights) + 1e-300)
        return np.asarray(expit(logit(weights)[:, None] + np.outer(Z * errors, [-1, 1])))

    def _settings(self) -> dict[str, Any]:
        model, family = self.model, self.model.family
        finest = min(model.noise(k).sigmas.min() for k in range(model.count))
        settings = {
            "sigma": self.options.sigma or finest / family.slope(family.inverse(np.zeros(1)))[0],
            "family": family.kind,
            "scale": family.scale.name,
            "period": self.options.period,
            "design_effect": self.sample.design_effect,
            "bootstrap": self.options.bootstrap,
        }
        if isinstance(family, Continuous):
            # What stands in for a value on the bound of a scale, such as 0, is no limit.
            bounds = np.isinf(
                family.scale.forward(np.array([self.sample.y.min(), self.sample.y.max()]))
            )
            ends = tuple(
                None if on and not self.options.limits else end
                for on, end in zip(bounds, family.limits, strict=True)
            )
            limits = None if ends == (None, None) else ends
            settings |= {"resolution": family.step, "limits": limits}
        if self.sample.group is not None:
            variances = [model.noise(k).sd ** 2 for k in range(model.count)]
            settings["group_correlation"] = model.subject_sd**2 / (model.weights @ variances)
        return settings | self.estimate.tuning


def search_fields(
    outcome: Outcome, order: Indices, sample: Sample, strays: float, doubts: list[FitWarning]
) -> dict[str, Any]:
    """The fields that do not depend on the kind of model."""
    count, scores, converged = len(order), outcome.scores, outcome.residual < _CONVERGED
    found = [warnings.missing_values(sample.dropped)] if sample.dropped else []
    found += [warnings.outliers(strays)] if strays > 0 else []
    if outcome.supported:
        found.append(warnings.fewer_components(count, outcome.supported))
    if rivals := [k for k in scores if k != count and scores[k] > -RIVAL]:
        found.append(warnings.uncertain_count(count, max(rivals, key=scores.__getitem__)))
    ranked = sorted(scores, key=lambda k: (-scores[k], k != count))
    return {
        "n_components": count,
        "warnings": found + doubts + [warnings.not_converged()] * (not converged),
        "names": [[*sample.label_names, *[None] * count][k] for k in order],
        "n_rows": round(sample.size * sample.design_effect, 6),
        "candidates": [Candidate(n_components=k, score=scores[k]) for k in ranked],
        "convergence": Convergence(
            converged=converged, iterations=outcome.iterations, residual=outcome.residual
        ),
    }


def root_band(density: Array, errors: Array, width: Array | float = Z) -> tuple[Array, Array]:
    """Symmetric in √density, whose error is about the same everywhere."""
    roots = np.sqrt(density)
    return np.maximum(roots - width * errors, 0) ** 2, (roots + width * errors) ** 2


def short(values: Array) -> Array:
    """Values that are only drawn, with the digits that a picture needs; JSON is then brief."""
    width = np.ptp(np.quantile(values, [0.1, 0.9])) or np.abs(values).max() or 1.0
    return np.round(values, _DIGITS - int(np.floor(np.log10(width))))


def _triangular(root: Array) -> Array:
    """The same covariance from a root that is half zeros, to a few digits."""
    lower = np.transpose(np.linalg.qr(root.T, mode="r"))
    places = np.floor(np.log10(np.abs(lower).max(axis=1, keepdims=True) + 1e-20)) - _DIGITS - 2
    return np.asarray(np.round(lower * 10.0**-places) / 10.0**-places + 0.0)
