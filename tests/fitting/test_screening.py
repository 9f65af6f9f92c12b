import numpy as np
import pytest

from unbraid.fitting.screening import Screened
from unbraid.fitting.ties import rounding


def screen(values, counts=None, least_share=0.0):
    return Screened.of(values, counts).without_strays(least_share)


CLEAN = np.random.default_rng(0).normal(size=1000)


@pytest.mark.parametrize(
    "strays",
    [
        [1e9],
        [-999.0] * 500,
        [-999.0] * 30 + [9999.0] * 30,
        [12345.0] * 20,
        np.random.default_rng(1).uniform(-1e4, 1e4, 40),
    ],
)
def test_strays_leave_the_range_alone(strays):
    column = screen(np.r_[CLEAN, strays])
    assert (column.low, column.high) == (CLEAN.min(), CLEAN.max())


@pytest.mark.parametrize("group", [CLEAN[:30] + 500, [12.0] * 50, np.exp(CLEAN)])
def test_a_far_group_or_a_long_tail_is_kept(group):
    assert screen(np.r_[CLEAN, group]).high == np.max(group)


def test_a_small_far_group_goes_if_a_share_is_required():
    assert screen(np.r_[CLEAN, CLEAN[:10] + 500], least_share=0.03).high == CLEAN.max()


@pytest.mark.parametrize("step", [0.5, 0.01])
def test_rounding_is_found(step):
    assert rounding(screen(np.round(CLEAN / step) * step)) == pytest.approx((step, 1))
    assert rounding(screen(CLEAN)) == (0, 1)


def test_counts_are_repeated_rows():
    counts = np.random.default_rng(2).integers(1, 5, len(CLEAN))
    levels = np.linspace(0, 1, 41)
    counted, repeated = screen(CLEAN, counts * 1.0), screen(np.repeat(CLEAN, counts))
    assert np.array_equal(counted.quantile(levels), repeated.quantile(levels))
