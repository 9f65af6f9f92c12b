"""The estimators of Aragam and Yang, "Uniform Consistency in Nonparametric Mixture Models".

Numbers in these modules are those of the paper's equations, lemmas and appendices.
"""

from unbraid.core.paper.curves import estimate_curves
from unbraid.core.paper.mixture import estimate_mixture

__all__ = ["estimate_curves", "estimate_mixture"]
