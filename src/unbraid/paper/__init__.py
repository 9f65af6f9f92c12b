"""The estimators of Aragam and Yang, "Uniform Consistency in Nonparametric Mixture Models".

Numbers in these modules are those of the paper's equations, lemmas and appendices.
"""

from unbraid.paper.curves import CurvesEstimate, estimate_curves
from unbraid.paper.mixture import MixtureEstimate, estimate_mixture

__all__ = ["CurvesEstimate", "MixtureEstimate", "estimate_curves", "estimate_mixture"]
