"""What the rows reveal about all the parameters at once, when their labels are unknown.

EM takes the labels as known, which overstates the information where components overlap. Here it
is the outer product of the subjects' scores, u = Σ_k r_k u_k. As far as a subject's label is sure,
its expectation takes the place of that product, which is steadier with few rows:

    I = Σ_subjects (1 − sure) u uᵀ + sure · Σ_k r_k² E[u_k u_kᵀ]
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from unbraid.arrays import Array, Indices
from unbraid.fitting.binning import thinned
from unbraid.fitting.shape_prior import ShapePrior
from unbraid.fitting.state import State
from unbraid.model.covariance import Layout
from unbraid.model.terms import design

_LOG_MASS_SD = 2.0  # Of the prior on a log weight or a log mass, which only matters without rows.
# The power of the largest probability that is how sure a row is, and a subject: they are fewer.
_STRICTNESS, _SUBJECT_STRICTNESS = 32, 4
_RANGE = 6.0  # Of a noise, in standard deviations, as its prior takes it.
_ROWS_PER_COEFFICIENT = 50  # In a draw from which the information is taken.
_BLOCK = 250_000  # The entries of the terms' columns that are held at once.
_SURE = 1e-3  # A subject with less doubt than this adds no outer product.


@dataclass(frozen=True)
class Information:
    state: State
    layout: Layout
    matrix: Array

    @classmethod
    def of(cls, state: State) -> Self:
        """Along one x, from a fair sample of the rows that holds enough for every coefficient."""
        data, model = state.problem.data, state.model
        size = sum(term.size for term in state.problem.curve_terms) or len(data)
        enough = int(_ROWS_PER_COEFFICIENT * size / model.weights.min())
        few = thinned(data, enough, fair=True) if data.is_ordered else data
        count = 1 + len(few) * size // _BLOCK if few.subject is None and model.curves else 1
        parts = (few.select(slice(k, None, count)) if count > 1 else few for k in range(count))
        states = (
            state if part is data else State(replace(state.problem, data=part), model)
            for part in parts
        )
        matrix = sum(map(cls._exactly, states)) * data.draws.sum() / few.draws.sum()
        return cls(state, Layout(model), matrix)

    @staticmethod
    def _exactly(state: State) -> Array:
        posterior, data, layout = state.posterior, state.problem.data, Layout(state.model)
        matrix = np.zeros((layout.size, layout.size))
        sure = (posterior.subjects or posterior).probabilities.max(axis=0)
        sure = sure ** (_STRICTNESS if data.subject is None else _SUBJECT_STRICTNESS)
        unsure = np.flatnonzero(sure < 1 - _SURE)
        sure_rows = sure if data.subject is None else sure[data.subject]
        # A subject's rows are summed with their counts; a cell stands for that many subjects.
        rows = unsure if data.subject is None else slice(None)
        scores = np.zeros((layout.size, len(unsure) if data.subject is None else len(data)))
        columns, local = weight_columns(state), posterior.weights * np.ones(len(data))
        for k in range(state.count):
            places, expected, means, own = _of_component(state, layout, k, sure_rows, rows)
            matrix[np.ix_(places, places)] += expected
            scores[places] += own * posterior.responsibilities[k, rows]
            # The sure rows are a selected few, whose mean score is not 0.
            for j, block in enumerate(layout.weights):
                shared = means(columns * ((j == k) - local[j]))
                matrix[places, block] += shared
                matrix[block, places] += shared.T
        kept = posterior.responsibilities.sum(axis=0)
        for j, block in enumerate(layout.weights):
            surprise = (posterior.responsibilities[j] - kept * local[j]) * data.draws / data.rows
            scores[block] = columns[:, rows] * surprise[rows]
            for k, other in enumerate(layout.weights):
                variances = sure_rows * kept * data.draws * local[j] * ((j == k) - local[k])
                matrix[block, other] += columns * variances @ columns.T
        if data.subject is None:
            scores *= np.sqrt((data.counts * (1 - sure))[unsure])
        else:
            scores = data.by_subject(scores * data.counts)[:, unsure]
            scores *= np.sqrt((data.subject_copies * (1 - sure))[unsure])
        return np.asarray(matrix + scores @ scores.T)

    @cached_property
    def prior_root(self) -> Array:
        state, model = self.state, self.state.model
        roots = {name: [solution.prior.joint_root] for name, solution in state.solutions.items()}
        constant = [_LOG_MASS_SD * np.eye(model.count)]
        noises = []
        for shape in model.noises:
            precision = ShapePrior.of(shape, 0, _RANGE * shape.atoms.sd + 1e-6).precision
            precision[shape.starts, shape.starts] = _LOG_MASS_SD**-2
            noises.append(np.linalg.inv(np.linalg.cholesky(precision)).T)
        parts = roots.get("curves", []), roots.get("log_weights", constant)
        return np.asarray(block_diag(*parts[0], *parts[1], *roots.get("log_spread", []), *noises))

    @cached_property
    def covariance_root(self) -> Array:
        """A matrix whose product with its transpose is R (I + Rᵀ I R)⁻¹ Rᵀ."""
        root = self.prior_root[:, self.prior_root.any(axis=0)]
        spectrum, vectors = np.linalg.eigh(root.T @ self.matrix @ root)
        return np.asarray(root @ vectors / np.sqrt(1 + np.maximum(spectrum, 0)))


def _of_component(
    state: State, layout: Layout, k: int, sure: Array, rows: Indices | slice
) -> tuple[Indices, Array, Callable[[Array], Array], Array]:
    """The parameters that component k involves, the expected information about them in its rows
    as far as they are `sure`, the expected products of their scores with other columns,
    and the scores of some `rows` if they were on it."""
    model, posterior, data = state.model, state.posterior, state.problem.data
    noise = k % len(model.noises)
    mass = posterior.mass[k] * posterior.probabilities[k] * sure
    scale = 1 / posterior.sds[k]
    # Each score is a column times a factor that depends on y: the curve's, the spread's, or one
    # for each parameter of the noise, whose column is 1.
    factors = [posterior.score[k] / scale, posterior.spread_score[k], *posterior.noise_scores(k)]
    parts = [
        (design(predictor.terms, data) * weight, slot, blocks[index])
        for slot, (predictor, weight, blocks, index) in enumerate(
            ((model.curves, scale, layout.curves, k), (model.log_spread, 1, layout.spreads, noise))
        )
        if predictor is not None
    ]
    matrix, table = np.vstack([*(part[0] for part in parts), np.ones(len(data))]), np.array(factors)
    # Scores have the mean 0, but not at a σ's floor, where they would pass for the weight's.
    table -= (table @ posterior.mass[k] / (posterior.mass[k].sum() + 1e-9))[:, None]
    slot = np.concatenate([*([part[1]] * len(part[0]) for part in parts), range(2, len(table))])
    column = np.minimum(np.arange(len(slot)), len(matrix) - 1)
    moments, scaled = (table * mass) @ table.T / (mass.sum() + 1e-9), matrix * np.sqrt(mass)
    if data.lower is None:  # By Cramér and Rao, the information is at least 1 / variance.
        moments[0, 0] = max(moments[0, 0], model.curves is not None)
    expected = (scaled @ scaled.T)[np.ix_(column, column)] * moments[np.ix_(slot, slot)]
    if (subjects := posterior.subjects) is not None and model.subject_root.any():
        level = scale * posterior.spread[k % len(posterior.spread)]
        prior = subjects.probabilities[k] ** 2 * data.by_subject(sure * data.draws)
        explained = subjects.explained(matrix, mass * level, moments[0, 0] * mass * level**2, prior)
        explained = explained[column] * moments[slot, :1]
        expected -= explained @ explained.T
    places = np.r_[(*(part[2] for part in parts), layout.noises[noise])]

    def means(others: Array) -> Array:
        mean_factors = table @ mass / (mass.sum() + 1e-9)
        return np.asarray((matrix @ (others * mass).T)[column] * mean_factors[slot, None])

    return places, expected, means, matrix[:, rows][column] * table[:, rows][slot]


def weight_columns(state: State) -> Array:
    logs, data = state.model.log_weights, state.problem.data
    return np.ones((1, len(data))) if logs is None else design(logs.terms, data)
