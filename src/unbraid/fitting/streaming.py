"""Rows too many to hold a posterior for, and of a kind that cannot be gathered into cells.

A draw of them, weighted to stand for all, has the right curvature but a noisy gradient. One pass
over all the rows, block by block, measures that noise, and EM on the draw then maximises

    log L_draw(θ) + tilt · θ,      tilt = ∇ log L_all(θ₀) − ∇ log L_draw(θ₀).

Repeated, this ends at the mode of all the rows.
The same pass gathers the residuals, to which the noise is fitted.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unbraid.arrays import Array, Indices, Mask
from unbraid.fitting import noise
from unbraid.fitting.binning import bins, distinct, rarity
from unbraid.fitting.em import reshaped, step
from unbraid.fitting.estimate import Estimate, Totals
from unbraid.fitting.finish import estimate_of, finished, movement, settled, with_best_priors
from unbraid.fitting.frame import as_data
from unbraid.fitting.sample import Sample
from unbraid.fitting.scoring import gradients
from unbraid.fitting.state import State
from unbraid.model.axis import Axis
from unbraid.model.data import Data
from unbraid.model.model import Model

_ROWS, _ROWS_PER_COVARIATE = 8000, 1000  # Of a draw.
_BLOCK = 1 << 15  # Rows whose posterior fits in the processor's cache.
_TUNED_PASSES, _MOST_PASSES = 2, 8  # Priors that were chosen again and again might take turns.
_TOLERANCE = 0.3  # What the next pass must be expected to gain.
_SEED = 0x5EED_D4A3  # Not one with which rows are simulated: their x would pick them.
_SLIP = 1e-3  # The fall in log likelihood per row which shows that the draw has misled.
_SUSPECT = 0.05  # The outlier score of a row that the last step may have made a stray.


@dataclass(frozen=True)
class _Pass:
    """What all the rows say of one model."""

    tilt: dict[str, Array]
    residuals: list[noise.Residuals | None]
    log_likelihood: float
    suspects: Mask


@dataclass(frozen=True)
class Stream:
    sample: Sample
    axes: tuple[Axis, ...]
    blocks: list[Indices]  # Of rows, with each subject's in one.
    chances: list[Array]  # For each covariate and each of its bins, that a row there is drawn.
    least: float  # That any row is.

    @classmethod
    def of(cls, sample: Sample, axes: tuple[Axis, ...] = ()) -> Self:
        least = (_ROWS + _ROWS_PER_COVARIATE * len(axes)) / len(sample.y)
        block = np.arange(len(sample.y)) // _BLOCK
        if (group := sample.group) is not None:
            block = np.where(
                group < 0, block, (np.bincount(group + 1).cumsum() // _BLOCK)[group + 1]
            )
        # Short numbers are sorted by radix, many times faster.
        order = np.argsort(block.astype(np.min_scalar_type(block.max())), kind="stable")
        blocks = [rows for rows in np.split(order, np.bincount(block).cumsum()) if len(rows)]
        chances = [rarity(a.standard(x)) for a, x in zip(axes, sample.covariates, strict=True)]
        return cls(sample, axes, blocks, chances, least)

    def drawn(self) -> Sample:
        """Whole subjects, picked by x alone, so that they follow the same model."""
        sample, rng = self.sample, np.random.default_rng(_SEED)
        lots = rng.random(len(sample.y))
        if sample.group is not None:
            lots = np.where(
                sample.group < 0, lots, rng.random(sample.group.max() + 2)[sample.group]
            )
        covariates = (a.standard(x) for a, x in zip(self.axes, sample.covariates, strict=True))
        return sample.select(self._with_subjects(lots < self._chance(covariates)))

    def finished(self, state: State) -> Estimate:
        """From a fit to the drawn rows to the mode of all."""
        problem = replace(state.problem, data=self._weighted(drawn := state.problem.data))
        drawn.designs.clear()  # They are large, and the weighted rows make their own.
        start, state, gains, first = state, replace(state, problem=problem), [np.inf], None
        for passes in range(1, _MOST_PASSES + 1):
            before, seen = state, self._passed(state)
            first = seen.log_likelihood if first is None else first
            if seen.log_likelihood < first - _SLIP * self.sample.size:
                whole = as_data(distinct(self.sample), problem.family, self.axes)
                return finished(reshaped(replace(start, problem=replace(problem, data=whole))))
            afresh = passes == 1 and not problem.is_normal
            model, occam = noise.fitted(problem, state.model, seen.residuals, afresh)
            state = State(replace(problem, tilt=seen.tilt), model, state.solutions, occam)
            state = with_best_priors(state) if passes <= _TUNED_PASSES else state
            # The draw's own curvature is noisy too, so near the mode EM's safe step is taken.
            state = settled(state)[0] if passes == 1 else step(state, refit_noise=True)
            gains.append(movement(before, state))
            residual = gains[-1] * min(gains[-1] / (gains[-2] + 1e-300), 1)  # Steps shrink alike.
            if passes > 1 and residual < _TOLERANCE:
                break
        totals = Totals(seen.log_likelihood + gains[-1], self._strays(seen.suspects, state.model))
        return replace(estimate_of(state, passes, residual), drawn=totals)

    def _passed(self, state: State) -> _Pass:
        tilt = {name: -own for name, own in gradients(state.posterior).items()}
        log_likelihood, suspects, found = 0.0, np.zeros(len(self.sample.y), dtype=bool), []
        for rows in self.blocks:
            state.problem.tick()
            data = self._data(rows, state.model)
            block = State(replace(state.problem, data=data), state.model)
            tilt = {name: tilt[name] + own for name, own in gradients(block.posterior).items()}
            log_likelihood += Totals.of(block.posterior).log_likelihood
            suspects[rows] = block.posterior.outlier_score > _SUSPECT
            found.append(noise.residuals(block))
        family, by_noise = state.model.family, zip(*found, strict=True)
        residuals = [noise.pooled(family, list(filter(None, parts))) for parts in by_noise]
        return _Pass(tilt, residuals, log_likelihood, suspects)

    def _chance(self, covariates: Iterable[Array]) -> Array:
        chance = np.full(1, self.least)
        for x, own in zip(covariates, self.chances, strict=True):
            if own.max() > self.least:
                chance = np.maximum(chance, own.take(bins(x), mode="clip"))
        return np.asarray(np.minimum(chance, 1))

    def _weighted(self, data: Data) -> Data:
        """Drawn rows, each standing for 1 / its chance (Horvitz and Thompson)."""
        chance = self._chance(data.covariates) * np.ones(len(data))
        if data.subject is not None:
            most = np.zeros(data.subject.max() + 1)
            np.maximum.at(most, data.subject, chance)
            chance = most[data.subject]
        copies = self.sample.size / (data.counts @ (1 / chance)) / chance
        if data.subject is None:
            return replace(data, counts=data.counts * copies)
        return replace(data, copies=copies)

    def _with_subjects(self, rows: Mask) -> Mask:
        """And the other rows of their subjects."""
        if (group := self.sample.group) is None:
            return rows
        is_held = np.bincount(group[rows] + 1, minlength=group.max() + 2) > 0
        return np.where(group < 0, rows, is_held[group + 1])

    def _data(self, rows: Indices, model: Model) -> Data:
        return as_data(self.sample.select(rows), model.family, self.axes)

    def _strays(self, suspects: Mask, model: Model) -> float:
        wanted, strays = self._with_subjects(suspects), 0.0
        for rows in self.blocks:
            if len(rows := rows[wanted[rows]]):
                strays += Totals.of(model.posterior(self._data(rows, model))).strays
        return strays
