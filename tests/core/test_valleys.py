import numpy as np
import pytest

from unbraid.core.density import Histogram
from unbraid.core.valleys import count_supported, find_valleys, rank_counts
from unbraid.results.density import Density


def valleys_of(atoms, masses, size):
    density = Density(atoms=np.array(atoms), masses=np.array(masses), sigmas=np.ones(len(atoms)))
    y = np.arange(-6, max(atoms) + 6, 0.05)
    return find_valleys(density, Histogram(y, size * 0.05 * density.pdf(y), np.zeros(len(y))))


def test_a_valley_knows_its_place_width_and_share():
    (valley,) = valleys_of([0, 6], [0.5, 0.5], 1000)
    assert (valley.y, valley.width, valley.share) == pytest.approx((3, 6, 0.5), abs=0.02)


def test_support_grows_with_the_rows():
    counts = [count_supported(valleys_of([0, 3], [0.5, 0.5], size)) for size in (50, 5000)]
    assert counts == [1, 2]


@pytest.mark.parametrize(
    ("atoms", "masses", "count"),
    [
        ([0], [1.0], 1),
        ([0, 5, 11], [0.4, 0.3, 0.3], 3),
        ([0, 4, 30], [0.4, 0.3, 0.3], 2),  # A two-peaked group, and a far one.
        ([0, 8, 60], [0.4, 0.3, 0.3], 3),  # A clear gap counts, however far the others are.
        ([0, 12], [0.9995, 0.0005], 1),  # A clump in a tail.
    ],
)
def test_counting_groups(atoms, masses, count):
    best, *others = rank_counts(valleys_of(atoms, masses, 5000))
    assert (best.n_components, best.score) == (count, 0)
    assert others and all(other.score < 0 for other in others)
