"""The paper's estimates, as models like any other."""

from dataclasses import replace

import numpy as np

from unbraid import paper
from unbraid.arrays import Array
from unbraid.fitting import strays
from unbraid.fitting.cells import Cells
from unbraid.fitting.estimate import Estimate
from unbraid.fitting.frame import Frame
from unbraid.fitting.recording import readings
from unbraid.fitting.sample import Sample
from unbraid.fitting.screening import Screened
from unbraid.fitting.state import Problem, State
from unbraid.fitting.ties import Ties
from unbraid.model.data import Data
from unbraid.model.families import Continuous
from unbraid.model.model import Model
from unbraid.model.shape import Atoms
from unbraid.model.tabulated import tabulated
from unbraid.options import FitOptions, MixtureOptions, RegressionOptions
from unbraid.paper.project import Measure
from unbraid.progress import Progress, silent


def paper_groups(
    sample: Sample, column: Screened, options: MixtureOptions, progress: Progress
) -> Estimate:
    ties = Ties.of(column, options.n_components)
    family = readings(sample, column, ties, options)[0].family
    assert isinstance(family, Continuous)
    counts = None if column.cumulative is None else np.diff(column.cumulative)
    found = paper.estimate_mixture(column.values, counts, ties.step, options, progress)
    fixed = options.model_copy(update={"n_components": len(found.weights), **vars(found.tuning)})

    def model(found: paper.MixtureEstimate) -> Model:
        noises = _atoms(found.components, found.tuning.sigma)
        return tabulated(family, found.weights, noises, strays.COUNT / column.size)

    def refit(data: Data) -> Model:
        y = family.inverse(data.y)
        return model(paper.estimate_mixture(y, data.counts, ties.step, fixed, silent))

    cells = Cells.of(column, ties)
    data = family.between(cells.lowest, cells.highest, cells.counts)
    state = State(Problem(data, family, 0.0, lambda: None), model(found))
    return _checked(
        Estimate(state, refit, 1, 0.0, found.scores, tuning=vars(found.tuning)), found, options
    )


def paper_curves(
    sample: Sample, frame: Frame, options: RegressionOptions, progress: Progress
) -> Estimate:
    """`sample` lies within the frame."""
    family, axis = frame.family, frame.axis
    assert sample.x is not None and isinstance(family, Continuous)
    found = paper.estimate_curves(sample.x, sample.y, sample.counts, family.step, options, progress)
    mixture = found.model.mixture
    tuning = vars(mixture.tuning) | {"x0": found.model.x0, "x_bandwidth": found.x_bandwidth}
    tuning["noise"] = "shared" if found.model.shared else "separate"
    fixed = options.model_copy(update={"n_components": len(mixture.weights), **tuning})

    def model(found: paper.CurvesEstimate) -> Model:
        weights, sigma = found.model.mixture.weights, found.model.mixture.tuning.sigma
        noises = _atoms(found.model.noises[: 1 if found.model.shared else None], sigma)
        grid = np.linspace(0, 1, len(found.grid))
        x = axis.original(grid)
        curves = np.array([np.interp(x, found.grid, heights) for heights in found.heights.T])
        return tabulated(family, weights, noises, strays.COUNT / sample.size, grid, curves)

    def refit(data: Data) -> Model:
        assert data.x is not None
        x, y = axis.original(data.x), family.inverse(data.y)
        return model(paper.estimate_curves(x, y, data.counts, family.step, fixed, silent))

    state = State(Problem(frame.data(sample), family, 0.0, lambda: None), model(found))
    return _checked(
        Estimate(state, refit, found.rounds, 0.0, found.scores, tuning=tuning), mixture, options
    )


def _atoms(measures: list[Measure], sigma: float) -> list[Atoms]:
    def atoms(positions: Array, masses: Array) -> Atoms:
        return Atoms(np.log(np.maximum(masses, 1e-300)), positions, np.full(len(masses), sigma))

    return [atoms(measure.atoms, measure.masses) for measure in measures]


def _checked(estimate: Estimate, mixture: paper.MixtureEstimate, options: FitOptions) -> Estimate:
    """With what the paper's own partition says of the K that was given."""
    count = len(mixture.weights)
    if not options.n_components:
        return estimate
    if mixture.parted and mixture.supported >= count:
        return replace(estimate, scores={})
    means = [measure.masses @ measure.atoms for measure in mixture.components]
    nearest = int(np.diff(means).argmin())
    supported = mixture.supported if mixture.supported < count else None
    return replace(estimate, scores={}, supported=supported, unparted=[(nearest, nearest + 1)])
