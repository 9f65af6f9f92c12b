"""The log prior of parting one density's atoms into K groups, by cutting their tree.

    log prior = Σ_cuts log odds + Σ_groups log P(its atoms) + log Dirichlet(the groups' weights)

Half of all groups are taken to be one atom, and the others m atoms with the chance 1 / (6 m). So a
cut between two ellipses comes cheap, and one at a chance gap in a long chain of atoms does not.

A cut's log odds are the clarity of its valley. In several columns, groups also meet at an edge: a
dense one against a sparse one, with few rows in doubt. A smooth cloud has none, since its atoms
blend. With a share o of the lighter side in doubt, and rows s times further apart on one side,

    the log odds of an edge = 3 log(s² o₀ / (o √(m₁ m₂)))

The sides' m₁ and m₂ atoms allow for the share in doubt falling with the length of a chain. Where
there is no valley, the cut pays the valley's charge as well.
"""

from itertools import product

import numpy as np
from scipy.special import gammaln

from unbraid.arrays import Indices, Mask
from unbraid.fitting.columns.em import State
from unbraid.fitting.columns.links import Join, Links
from unbraid.fitting.state import CONCENTRATION
from unbraid.fitting.valleys import SPIKE_ROWS
from unbraid.options import MAX_COMPONENTS

# The edge's constants are round values that counted best in drawn clouds, mixtures and shapes.
_SHARPNESS = 3.0
_EVEN_DOUBT = 0.037  # o₀: less than half of what the pieces of an even band leave in doubt.
_STEEPEST = 1.5  # The most that log s counts for, since one cloud's tails thin out without end.

Parting = tuple[float, list[Mask]]  # A log prior, and the atoms of each group.


def partitions(state: State) -> list[tuple[Indices, float]]:
    """For K = 1, 2 and so on, each atom's group and the log prior. The best has the log prior 0."""
    if state.size == 1:
        return [(np.zeros(1, dtype=np.intp), 0.0)]
    links = Links(state)
    # The best partings of each branch for each K, kept under the branch's first atom.
    best = [[_whole(links, atom)] for atom in np.eye(state.size, dtype=bool)]
    for join in links.tree():
        both, odds = join.one | join.other, _log_odds(links, join, state.model.atoms.width)
        found = {1: _whole(links, both)}
        for (a, these), (b, those) in product(best[join.one.argmax()], best[join.other.argmax()]):
            count = len(these) + len(those)
            if count <= MAX_COMPONENTS and (count not in found or odds + a + b > found[count][0]):
                found[count] = odds + a + b, these + those
        best[both.argmax()] = [found[count] for count in sorted(found)]
    counts = np.arange(1, len(best[0]) + 1)
    log_priors = gammaln(CONCENTRATION * counts) - gammaln(counts) + [p for p, _ in best[0]]
    groups = [np.argmax(members, axis=0) for _, members in best[0]]
    return list(zip(groups, (log_priors - log_priors.max()).tolist(), strict=True))


def _whole(links: Links, atoms: Mask) -> Parting:
    """These atoms as one group. Those of very few rows are not counted."""
    size, weight = np.sum(links.rows[atoms] >= SPIKE_ROWS), links.rows @ atoms / links.rows.sum()
    of_weight = (CONCENTRATION - 1) * np.log(weight) - gammaln(CONCENTRATION)
    return float(of_weight - np.log(6 * size if size > 1 else 2)), [atoms]


def _log_odds(links: Links, join: Join, width: int) -> float:
    one, other = join.one, join.other
    lighter = min(links.rows @ one, links.rows @ other)
    doubt = (one @ links.shared @ other + 0.5) / lighter  # Few rows cannot show that none is.
    step = min(abs(links.heights[one].max() - links.heights[other].max()) / width, _STEEPEST)
    edge = _SHARPNESS * (
        np.log(_EVEN_DOUBT / doubt) + 2 * step - np.log(one.sum() * other.sum()) / 2
    )
    edge -= max(SPIKE_ROWS - lighter, 0)
    return float(max(join.clarity, edge) if join.clarity > 0 else join.clarity + edge)
