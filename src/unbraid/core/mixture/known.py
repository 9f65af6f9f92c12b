"""The likelihood method when groups or labels are known: EM over units, from several starts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import entr, softmax

from unbraid.arrays import Array, Indices
from unbraid.core.density import MAX_ATOMS, Histogram, atom_cost
from unbraid.core.mixture.cells import Cells, with_counts
from unbraid.core.mixture.estimate import GroupEstimate
from unbraid.core.mixture.likelihood import estimate_groups
from unbraid.core.mixture.scoring import maximise
from unbraid.core.mixture.simplify import best_density, simplest_shape
from unbraid.core.mixture.units import Units
from unbraid.core.screening import screen
from unbraid.core.valleys import ranked
from unbraid.options import MAX_COMPONENTS
from unbraid.results.diagnostics import Convergence

_STEPS = 100
_TRIAL_STEPS = 6
_TOLERANCE = 5e-6  # Log-likelihood for each row.


def estimate_with_units(
    histogram: Histogram, units: Units, floor: float, count: int | None, tick: Callable[[], None]
) -> GroupEstimate:
    """`count` groups, of which the first are the labelled ones. Each EM step calls `tick`."""
    problem = _Problem(histogram, units, floor, tick)
    blind = estimate_groups(histogram, floor, None)
    evident = min(units.n_labels + problem.count_unlabelled(blind), MAX_COMPONENTS)
    if not units.grouped:
        return replace(problem.fit(count or evident), supported=max(evident, blind.supported))
    evident = max(evident, _count_peaks_of_means(units))
    if count:
        fits, scores = problem.compare(count - 1, count)
        return replace(fits[count], supported=max(_best(scores), evident, blind.supported))
    # Repeated rows can show one more component than has a peak. If yet another gains too, the
    # units have levels of their own that vary continuously, and no number would do.
    fits, scores = problem.compare(1, min(evident + 2, MAX_COMPONENTS))
    if _best(scores) == evident + 2:
        scores = {k: score for k, score in scores.items() if k <= evident}
    return replace(fits[_best(scores)], supported=_best(scores), candidates=ranked(scores))


def refit_with_units(histogram: Histogram, units: Units, start: GroupEstimate) -> GroupEstimate:
    """A few EM steps from `start`, which keep its shapes' forms."""
    estimate = start
    for _ in range(_TRIAL_STEPS):
        memberships = units.posterior(estimate)[0]
        parts = zip(estimate.shapes, units.cell_counts(memberships), strict=True)
        shapes = [maximise([s], with_counts(histogram, c), steps=2).shapes[0] for s, c in parts]
        estimate = replace(
            GroupEstimate.of(shapes, start.convergence), weights=units.weights(memberships)
        )
    return estimate


def _best(scores: dict[int, float]) -> int:
    return max(scores, key=scores.__getitem__)


def _count_peaks_of_means(units: Units) -> int:
    """The units' means are sharper than their rows, and show valleys that the rows hide."""
    column = screen(units.mean_of(units.y).round(9), units.repeats)
    if column.size < 10 or column.low == column.high:
        return 1
    cells = Cells.of(column, 6, np.empty(0))
    floor = column.resolution / cells.scale / 2 + 1e-3
    return len(estimate_groups(cells.as_points(column.resolution), floor, None).weights)


@dataclass(frozen=True)
class _Problem:
    histogram: Histogram
    units: Units
    floor: float
    tick: Callable[[], None]

    def count_unlabelled(self, blind: GroupEstimate) -> int:
        """The groups of a fit without knowledge in which no labelled unit falls."""
        owners = self.units.evidence(blind).argmax(axis=0)
        return len(blind.weights) - len(np.unique(owners[self.units.labels >= 0]))

    def compare(self, fewest: int, most: int) -> tuple[dict[int, GroupEstimate], dict[int, float]]:
        """Fits and their scores for each K in turn, until two in a row do no better."""
        fits, scores = {}, {}
        for k in range(max(fewest, self.units.n_labels, 1), most + 1):
            fits[k] = self.fit(k)
            scores[k] = self.score(fits[k], sharp=True)
            if k == _best(scores) + 2:
                break
        return fits, scores

    def fit(self, count: int) -> GroupEstimate:
        trials = [self._iterate(start, _TRIAL_STEPS) for start in self._starts(count)]
        best = max(trials, key=self.score)
        for _ in range(2):  # Each run chooses the number of atoms afresh.
            best = self._iterate(self.units.posterior(best)[0], _STEPS)
        parts = zip(best.components, self._histograms(self.units.posterior(best)[0]), strict=True)
        shapes = [
            simplest_shape(component, part.size, part, self.floor)[0] for component, part in parts
        ]
        return replace(best, components=[shape.density for shape in shapes], shapes=shapes)

    def score(self, estimate: GroupEstimate, *, sharp: bool = False) -> float:
        """Penalised log-likelihood; if `sharp`, less the doubt about each unit's component."""
        memberships, value = self.units.posterior(estimate)
        atoms = sum(len(shape.parameters) / 3 for shape in estimate.shapes) or sum(
            len(component.atoms) for component in estimate.components
        )
        doubt = 0.5 * entr(memberships).sum(axis=0) @ self.units.repeats if sharp else 0.0
        return float(value - doubt - atom_cost(self.histogram.size) * (atoms + len(memberships)))

    def _starts(self, count: int) -> Iterator[Array]:
        """(K, units) memberships to start from."""
        units = self.units
        blind = units.evidence(estimate_groups(self.histogram, self.floor, count))
        yield self._matched(softmax(blind, axis=0))
        if units.n_labels == count:
            yield 1.0 * (units.labels == np.arange(count)[:, None])
        if units.grouped and count > 1:
            means = units.mean_of(units.y)
            for statistic in (means, units.mean_of(units.y**2) - means**2):
                statistic = statistic.round(9)
                ends = np.quantile(
                    statistic,
                    np.arange(1, count) / count,
                    method="inverted_cdf",
                    weights=units.repeats,
                )
                yield self._matched(np.eye(count)[:, ends.searchsorted(statistic)])

    def _matched(self, memberships: Array) -> Array:
        """Reordered to agree with the labels as far as possible, then made to obey them."""
        units = self.units
        labelled = units.labels == np.arange(len(memberships))[:, None]
        order: Indices = linear_sum_assignment(-(labelled * units.repeats) @ memberships.T)[1]
        return np.asarray(np.where(units.labels < 0, memberships[order], labelled))

    def _iterate(self, memberships: Array, steps: int) -> GroupEstimate:
        estimate, value, gain, done = None, -np.inf, np.inf, 0
        tolerance = _TOLERANCE * max(self.histogram.size, 2000)
        while done < steps and gain > tolerance:
            self.tick()
            estimate = self._maximise(memberships, estimate)
            memberships, reached = self.units.posterior(estimate)
            value, gain, done = reached, reached - value, done + 1
        assert estimate is not None
        ending = Convergence(
            converged=gain < 50 * tolerance, iterations=done, residual=max(gain, 0)
        )
        return replace(estimate, convergence=ending)

    def _maximise(self, memberships: Array, before: GroupEstimate | None) -> GroupEstimate:
        """The M step. It chooses the atoms if there are none `before`, and else moves them."""
        components = []
        for k, part in enumerate(self._histograms(memberships)):
            start = before.components[k] if before else None
            most = len(start.atoms) if start else MAX_ATOMS
            components.append(best_density(part, self.floor, start, most))
        ending = Convergence(converged=False, iterations=0, residual=0)
        return GroupEstimate(self.units.weights(memberships), components, ending)

    def _histograms(self, memberships: Array) -> list[Histogram]:
        return [with_counts(self.histogram, c) for c in self.units.cell_counts(memberships)]
