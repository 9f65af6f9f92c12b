"""What a model of curves may consist of, given the rows and the caller's options."""

from collections.abc import Callable, Iterator

import numpy as np

from unbraid.fitting.binning import spread_points
from unbraid.fitting.frame import Frame
from unbraid.fitting.state import Part, Problem
from unbraid.model.data import Data
from unbraid.model.terms import Category, Level, Line, Spline, Term, Terms
from unbraid.options import RegressionOptions

# Knots of a spline in the search:
_ROWS_PER_KNOT, _FEWEST_KNOTS, _MOST_KNOTS = 6, 8, 22  # of a curve along one x;
_COARSE_KNOTS = 12  # of its weights and spread;
_ADDITIVE_KNOTS, _ADDITIVE_COARSE_KNOTS = 8, 4  # the same for each of several covariates.
_WEIGHT_SD, _SPREAD_SD = 5.0, 1.0  # Of the priors on a log weight and a log spread.
_SLOPE = 2.0  # A slope's prior, relative to the level's.
_ROWS_FOR_PARTS = 20  # Per curve, below which no optional part is tried.
_FEWEST_VALUES = 4  # That a covariate needs for its effect to be curved.


def problem_of(
    frame: Frame, data: Data, options: RegressionOptions, tick: Callable[[], None]
) -> Problem:
    names = [axis.name for axis in frame.axes]
    fine = int(np.clip(data.size // _ROWS_PER_KNOT, _FEWEST_KNOTS, _MOST_KNOTS))
    fine, coarse = (
        (fine, _COARSE_KNOTS) if frame.is_ordered else (_ADDITIVE_KNOTS, _ADDITIVE_COARSE_KNOTS)
    )
    linear, shared = options.linear or [], options.shared or []
    # A term that the caller has named stays in the model. Along one x, so does its line.
    curves = _terms(frame, names, frame.y_reach, fine, [*linear, *shared], linear)
    weights = _terms(
        frame, options.weights_on or names, _WEIGHT_SD, coarse, options.weights_on or [], []
    )
    spread = _terms(frame, names, _SPREAD_SD, coarse, [], [])
    sharing = {
        j: np.inf if name in shared else 0.0
        for j, name in enumerate(names)
        if name in shared or not frame.is_ordered
    }
    points = np.array(frame.reading.points)
    return Problem(
        data,
        frame.family,
        frame.floor,
        tick,
        curves,
        weights,
        spread,
        *_parts(data, options),
        sharing,
        piles=tuple(frame.family.read(points, points).y) if data.events is None else (),
        is_normal=options.shape == "normal",
    )


def _terms(
    frame: Frame, names: list[str], sd: float, knots: int, present: list[str], linear: list[str]
) -> Terms:
    def each() -> Iterator[Term]:
        for j, (axis, quantiles) in enumerate(
            zip(frame.axes, frame.x_quantiles.reshape(-1, len(frame.axes)).T, strict=True)
        ):
            fixed = _SLOPE * sd if frame.is_ordered or axis.name in present else None
            if axis.name in names and axis.levels:
                yield Category(j, fixed, len(axis.levels))
            elif axis.name in names:
                yield Line(j, fixed)
                if axis.name not in linear and (
                    frame.is_ordered or len(np.unique(quantiles)) >= _FEWEST_VALUES
                ):
                    yield Spline.on(spread_points(quantiles, knots), j)

    return Level(0, sd), *each()


def _parts(data: Data, options: RegressionOptions) -> tuple[Part, Part]:
    """Those that must be on, and those that may be."""
    noise = options.noise if options.noise == "auto" else options.noise == "separate"
    weights = options.varying_weights if options.weights_on is None else bool(options.weights_on)
    spread = data.events is None and options.varying_spread  # A count's already follows its mean.
    switches = dict(zip(Part, (noise, weights, spread), strict=True))
    required = Part(sum(part.value for part, switch in switches.items() if switch is True))
    optional = Part(sum(part.value for part, switch in switches.items() if switch == "auto"))
    has_rows = data.size >= _ROWS_FOR_PARTS * (options.n_components or 2)
    return required, required | optional if has_rows else required
