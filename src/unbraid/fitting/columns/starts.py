"""First guesses at the atoms. They only propose; the evidence judges."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet, fcluster, ward
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree

from unbraid.arrays import Array, Indices
from unbraid.fitting.columns.em import Problem, State
from unbraid.fitting.columns.evidence import Prior

_MOST_ENTRIES = 160  # Pieces times columns: 80 pieces follow a spiral in the plane.
_FEWEST_PIECES, _PIECE_ROWS = 12, 4  # Allowed however wide the table is; the least rows of one.
_TREE_ROWS, _WARD_ROWS = 2000, 600  # Enough to show the outline, since both cost rows².
_NEIGHBOURS = 8  # Among which a row's edges of the spanning tree nearly always are.
_RIDGE = 0.05  # Of a sphered axis's variance, lest a near copy of a column count as much as it.
_EQUAL_STEPS = 8  # Of EM with one covariance for all clusters.


def one_hot(pieces: Indices) -> Array:
    return np.asarray(pieces == np.unique(pieces)[:, None], dtype=float)


def from_tree(problem: Problem) -> State:
    """Many small pieces of a minimum spanning tree. Unlike round cells, they follow thin shapes."""
    y = problem.data.y
    few = y[:: len(y) // _TREE_ROWS + 1]
    size, width = few.shape
    tree, near = KDTree(few), min(_NEIGHBOURS + 1, size)
    lengths, ends = tree.query(few, near)
    starts = np.arange(size + 1, dtype=np.int32) * near  # Older scipy takes no wider indices.
    graph = csr_array((lengths.ravel() + 1e-9, ends.ravel().astype(np.int32), starts), (size, size))
    edges = minimum_spanning_tree(graph).tocoo()
    least = max(size / max(_MOST_ENTRIES / max(width, 2), _FEWEST_PIECES) / 2, _PIECE_ROWS)
    pieces = DisjointSet(range(size))
    for a, b in np.transpose([edges.row, edges.col])[np.argsort(edges.data)].tolist():
        small, large = sorted(map(pieces.subset_size, (a, b)))
        # A piece grows until it has `least` rows; a large one takes in only crumbs.
        if small < (least if small + large < 4 * least else least / 4):
            pieces.merge(a, b)
    roots = np.array([pieces[row] for row in range(size)])
    # Repeated rows may leave the graph in more parts than were asked for.
    largest = np.argsort(-np.bincount(roots), kind="stable")[:_MOST_ENTRIES]
    is_kept = np.isin(roots, largest)
    if size < len(y) or not is_kept.all():
        roots = roots[is_kept][KDTree(few[is_kept]).query(y)[1]]
    return problem.start(one_hot(roots) * problem.data.counts)


def from_clusters(problem: Problem, count: int, *, sphered: bool) -> State:
    """Compact clusters. They first share one covariance, which cannot overfit as their own can."""
    y = problem.data.y / (problem.data.y.std(axis=0) + 1e-9)
    if sphered:
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(y.T)))
        y = y @ axes / np.sqrt(variances + _RIDGE)
    state = problem.start(one_hot(clusters(y, count)) * problem.data.counts)
    for _ in range(_EQUAL_STEPS):
        if state.moments.rows.min() < 1:
            break
        atoms = Prior.of(state.moments).atoms(state.moments)
        state, last = replace(state, model=replace(state.model, atoms=atoms)), state
        if state.is_level_with(last):
            break
    return state.stepped()


def clusters(y: Array, count: int) -> Indices:
    """Ward's, with each row given to the nearest centre."""
    few = y[:: len(y) // _WARD_ROWS + 1]
    members = one_hot(fcluster(ward(few), count, "maxclust"))
    centres = members @ few / members.sum(axis=1, keepdims=True)
    return np.asarray((y @ centres.T - np.vecdot(centres, centres) / 2).argmax(axis=1))
