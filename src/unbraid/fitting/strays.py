"""The prior of the stray weight ε among N rows of d columns.

log prior = −_RATE · d · ε − _SPARSITY · log(1 + N ε)

A group's Occam factor grows with d, so what keeps the background from taking its place must too.
"""

from math import log1p

COUNT = 0.1  # Added to the strays, so that ε stays above 0 and a new stray can be seen.
MOST = 0.25  # Any more are no exceptions, but a part of the data.
_RATE = 60.0  # Each 1% of strays costs 0.6, so the background takes no group for itself.
_SPARSITY = 2.0  # The first few strays cost most, so the outermost rows of a tail are none.


def cost(weight: float, size: float, width: int = 1) -> float:
    return _RATE * width * weight + _SPARSITY * log1p(size * weight)


def rate(weight: float, size: float, width: int = 1) -> float:
    """At the mode, ε = (strays + COUNT) / rate."""
    return size + _RATE * width + _SPARSITY * size / (1 + size * weight)
