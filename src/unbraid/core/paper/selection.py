"""Choosing what the paper takes as known: K, the point of separation x0, and the noise's form."""

from dataclasses import dataclass, replace

import numpy as np

from unbraid.arrays import Array
from unbraid.core.paper.kernel import cell_centres
from unbraid.core.paper.regression import ROWS_PER_CURVE, Model, Problem
from unbraid.core.progress import Progress, part_of
from unbraid.core.valleys import ranked, support_for
from unbraid.options import MAX_COMPONENTS, RegressionOptions
from unbraid.results.diagnostics import Candidate

_TRIED_POINTS = 4
_SCORED_WINDOWS = 24
_LEVELS = np.linspace(0.01, 0.99, 99)
_LAG = 2  # A gap is measured across this many levels, so that a few stray rows do not close it.


@dataclass(frozen=True)
class _Trial:
    model: Model
    score: float

    @property
    def support(self) -> float:
        """Above 0 if the rows at x0 fall into K groups."""
        return support_for(self.model.mixture.valleys, self.model.count)


def choose_model(
    problem: Problem, options: RegressionOptions, x0: float | None, progress: Progress
) -> tuple[Model, list[Candidate]]:
    """The model that best explains windows spread across x, and the values of K compared."""
    number = int(np.clip(0.5 / problem.x_bandwidth, 1, _SCORED_WINDOWS))
    windows = problem.around((np.arange(number) + 0.5) / number, ROWS_PER_CURVE)

    def trial(model: Model) -> _Trial:
        # A curve costs a height in each window, and must do more than mop up their smear.
        charge = (2 * number + 0.03 * windows.sum()) * (model.count + 0.5 * (not model.shared))
        return _Trial(model, problem.log_likelihood(model, windows) - charge)

    def trials(count: int, progress: Progress) -> list[_Trial]:
        """Best first."""
        found: list[_Trial] = []
        shared = options.noise != "separate"
        for point in points_of_separation(problem, count) if x0 is None else [x0]:
            progress("finding a point of separation", len(found) / _TRIED_POINTS)
            found.append(trial(problem.model_at(point, count, shared=shared)))
        found.sort(key=lambda t: (t.support <= 0, -t.score))
        if options.noise == "auto" and count > 1:
            separate = trial(replace(found[0].model, shared=False))
            found[0] = max(found[0], separate, key=lambda t: t.score)
        return found

    if options.n_components:
        return trials(options.n_components, progress)[0].model, []
    tried = {1: trials(1, part_of(progress, 0, 0.2))}
    scores = {1: tried[1][0].score}
    for count in range(2, MAX_COMPONENTS + 1):
        tried[count] = trials(count, part_of(progress, 1 - 1.6 / count, 1 - 1.6 / (count + 1)))
        best = tried[count][0]
        scores[count] = (
            min(best.score, scores[count - 1] + best.support) if best.support <= 0 else best.score
        )
        if count > 2 and scores[count] < max(scores.values()):
            break
    # Two parallel curves are the same distribution as one with two-peaked noise: report two.
    if (support := float(np.median([t.support for t in tried[2]]))) > 0:
        scores[1] = min(scores[1], scores[2] - support)
    candidates = ranked(scores)
    return tried[candidates[0].n_components][0].model, candidates


def points_of_separation(problem: Problem, count: int) -> list[float]:
    """A few x, apart from each other, where the rows come nearest to Assumption 1."""
    reach = min(problem.x_bandwidth, 0.5)
    x = np.linspace(reach, 1 - reach, 60)
    running = problem.around_x0(x, count).cumsum(axis=1)
    cells = [row.searchsorted(_LEVELS * row[-1] * (1 + 1e-9)) for row in running]
    ratios = np.array([gap_ratio(quantiles, count) for quantiles in cell_centres()[cells]])
    chosen: list[float] = []
    for point in x[np.argsort(-ratios, kind="stable")].tolist():
        if all(abs(point - other) >= max(reach, 0.05) for other in chosen):
            chosen.append(point)
    return chosen[:_TRIED_POINTS]


def gap_ratio(quantiles: Array, count: int) -> float:
    """The narrowest of the K − 1 widest gaps, over the widest group's diameter, as in (13)."""
    gaps = quantiles[_LAG:] - quantiles[:-_LAG]
    gaps[:_LAG] = gaps[-_LAG:] = -1  # A group needs a few levels of its own.
    cuts, narrowest = [], 1.0
    for _ in range(count - 1):
        cuts.append(cut := int(gaps.argmax()))
        narrowest = gaps[cut]
        gaps[max(cut - 2 * _LAG, 0) : cut + 2 * _LAG + 1] = -1
    lasts = np.sort(cuts).astype(np.intp)
    diameters = quantiles[np.r_[lasts, -1]] - quantiles[np.r_[0, lasts + _LAG]]
    return float(narrowest / (diameters.max() + 1e-3))
