"""Groups in one column: fit its density under each reading, then part that at its valleys."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from unbraid.arrays import Indices
from unbraid.fitting import density
from unbraid.fitting.binning import distinct
from unbraid.fitting.cells import Cells
from unbraid.fitting.choice import RIVAL
from unbraid.fitting.estimate import Estimate
from unbraid.fitting.frame import as_data, least_sigma
from unbraid.fitting.known import estimate_known
from unbraid.fitting.recording import Reading, readings
from unbraid.fitting.sample import ROWS_PER_COMPONENT, Sample
from unbraid.fitting.screening import Screened
from unbraid.fitting.shapes import Histogram, ShapeFit
from unbraid.fitting.state import CONCENTRATION, Problem, State
from unbraid.fitting.ties import Ties
from unbraid.fitting.valleys import CHARGE, cuts, pair_clarities, partition
from unbraid.model.data import Data
from unbraid.model.families import Continuous
from unbraid.model.model import Model
from unbraid.options import MAX_COMPONENTS, MixtureOptions

_HOPE = 10.0  # The evidence that a reading may yet gain on the best once its outline is refined,
_HOPE_PER_ROW = 0.002  # and what more for each row.
_TWO_PEAKS_ODDS = 3.0  # Against one group that is two plain peaks, however slight their valley.
_MOST_REFINED = 2  # Readings, since refining takes most of the time.
_READING_ROWS = 20_000  # More would rank readings by detail that none of them has exactly.
_NOTHING = 40.0  # How far past its cell a point mass on the bound of a scale is put, in logs.


@dataclass(frozen=True)
class _Option:
    """A density, parted in one way."""

    fit: ShapeFit
    groups: Indices  # Of each piece.
    score: float

    def model(self, fit: ShapeFit) -> Model:
        """With the pieces of `fit`, which are those of this option's own or have only moved."""
        masses = np.bincount(self.groups, fit.shape.masses)
        noises = tuple(fit.shape.select(self.groups == k).normalised() for k in range(len(masses)))
        stray = fit.stray / (fit.stray + masses.sum())
        return Model(fit.histogram.family, masses / masses.sum(), noises, stray)

    def refit(self, cells: Data) -> Model:
        histogram = replace(self.fit.histogram, cells=cells)
        return self.model(ShapeFit(histogram, self.fit.shape, self.fit.stray).climbed())


def estimate_groups(
    sample: Sample, column: Screened, options: MixtureOptions, tick: Callable[[], None]
) -> Estimate:
    """`column` is y without its strays."""
    count, found = options.n_components, _Options(options.n_components)
    refined = [
        (density.refined(fit), lead) for fit, lead in outlines(sample, column, options, tick)
    ]
    refined.sort(key=lambda entry: -entry[0][0].evidence - entry[1])
    if column.size > _READING_ROWS:
        fit = refined[0][0][0]
        cells = fit.histogram.cells
        whole = replace(cells, counts=cells.counts * column.size / _READING_ROWS)
        fit = ShapeFit(Histogram(fit.histogram.family, whole), fit.shape, fit.stray)
        refined = [(density.refined(fit.refitted(fit.shape)), 0.0)]
    for fits, lead in refined:
        if options.shape == "normal":
            found.add_normal(fits[0], lead)
        else:
            found.add(fits, lead)
    # Groups that no valley parts can only be told apart by their shapes.
    is_short = count > found.best_count if count else found.best_count == 1
    if is_short and options.shape != "normal":
        for (fit, *_), lead in refined:
            tick()
            found.add(density.gaussians(fit.histogram, fit.shape.floor, count or 2), lead)
    if sample.group is not None or sample.label is not None:
        family = found.ranked[0][1].fit.histogram.family
        pooled = {k: o.model(o.fit) for k, o in found.ranked if o.fit.histogram.family is family}
        inside = sample.select((column.low <= sample.y) & (sample.y <= column.high))
        return estimate_known(inside, pooled, options, tick)
    chosen = found.by_count[count or found.best_count]
    fit = chosen.fit.climbed()
    problem = Problem(fit.histogram.cells, fit.histogram.family, fit.shape.floor, tick)
    state = State(problem, chosen.model(fit), noise_occam=fit.occam)
    scores = {k: option.score - chosen.score for k, option in found.ranked}
    if not count:
        return Estimate(state, chosen.refit, 1, fit.residual, scores)
    fewer = [k for k, score in scores.items() if k < count and score > 0]
    clarities = pair_clarities(state.posterior) if fewer else {}
    unparted = [pair for pair, clarity in clarities.items() if clarity <= 0]
    return Estimate(state, chosen.refit, 1, fit.residual, {}, fewer[0] if fewer else None, unparted)


class _Options:
    """The best option so far for each K."""

    def __init__(self, count: int | None) -> None:
        self.count = count
        self.by_count: dict[int, _Option] = {}

    @property
    def ranked(self) -> list[tuple[int, _Option]]:
        return sorted(self.by_count.items(), key=lambda entry: -entry[1].score)

    @property
    def best_count(self) -> int:
        return self.ranked[0][0]

    def add(self, fits: list[ShapeFit], lead: float) -> None:
        for fit in fits:
            # Parting a density never raises its score above its evidence.
            holder = self.by_count.get(self.count or (self.best_count if self.by_count else 0))
            reach = 0 if self.count else 2 * RIVAL if len(self.by_count) > 1 else np.inf
            if holder and fit.evidence + lead < holder.score - reach:
                continue
            found = cuts(fit.shape, fit.histogram.family, fit.histogram.cells.size)
            partitions = partition(found, fit.shape.masses, CONCENTRATION if self.count else 0)
            # Where each of two pieces is a peak, the evidence has borne out their valley.
            is_slight = len(found) == 1 and -CHARGE < found[0].clarity <= 0
            for k, (groups, log_prior) in enumerate(partitions[:MAX_COMPONENTS], 1):
                score = fit.evidence + lead + log_prior - _TWO_PEAKS_ODDS * (is_slight and k == 1)
                self._keep(k, _Option(fit, groups, score))

    def add_normal(self, free: ShapeFit, lead: float) -> None:
        """A Gaussian for each group. One cannot imitate two, so the evidence alone counts them."""
        most = int(np.clip(free.histogram.cells.size // ROWS_PER_COMPONENT, 1, MAX_COMPONENTS))
        for k in [self.count] if self.count else range(1, most + 1):
            for fit in density.gaussians(free.histogram, free.shape.floor, k):
                self._keep(k, _Option(fit, np.arange(k), fit.evidence + lead))
            if k > self.best_count + 1:
                break

    def _keep(self, count: int, option: _Option) -> None:
        if count not in self.by_count or option.score > self.by_count[count].score:
            self.by_count[count] = option


def outlines(
    sample: Sample, column: Screened, options: MixtureOptions, tick: Callable[[], None]
) -> list[tuple[ShapeFit, float]]:
    """Of the most hopeful readings, each with what makes its evidence comparable."""
    ties = Ties.of(column, options.n_components, sample.design_effect != 1)
    cells = Cells.of(column, ties)
    candidates = readings(sample, column, ties, options)
    if len(candidates) > 1 and not cells.are_values:  # Counts have no likelihood for a wide cell.
        candidates = [reading for reading in candidates if isinstance(reading.family, Continuous)]
    found, share = [], min(_READING_ROWS / column.size, 1)
    for reading in candidates:
        tick()
        family, lead = reading.family, reading.log_prior
        if isinstance(family, Continuous):
            data = family.between(cells.lowest, cells.highest, share * cells.counts)
            # Intervals and piles have a probability on every scale. Lone values have a density.
            is_lone = (cells.lowest == cells.highest) & ~np.isin(cells.lowest, ties.piles)
            lead += (
                data.counts @ (data.log_jacobian * is_lone) * (not ties.step and ties.ratio == 1)
            )
            values = cells.lowest
        else:
            rows = distinct(replace(sample, group=None, label=None).select(sample.y <= column.high))
            data, values = as_data(rows, family), rows.y
            data = replace(data, counts=share * data.counts)
        found.append((_outline(reading, data, values, least_sigma(reading, options)), lead))
    found.sort(key=lambda entry: -entry[0].evidence - entry[1])
    least = found[0][0].evidence + found[0][1] - _HOPE - _HOPE_PER_ROW * share * column.size
    return [(fit, lead) for fit, lead in found[:_MOST_REFINED] if fit.evidence + lead >= least]


def _outline(reading: Reading, data: Data, values: np.ndarray, floor: float) -> ShapeFit:
    points, family = np.array(reading.points), reading.family
    piled = values == points[:, None]
    points, piled = points[piled.any(axis=1)], piled[piled.any(axis=1)]
    near, reach = data.y[piled.argmax(axis=1)], _NOTHING / family.unit
    positions = family.link(points)
    positions = np.where(
        np.abs(positions - near) > reach, np.clip(positions, near - reach, near + reach), positions
    )
    return density.outline(Histogram(family, data), floor, positions, piled)
