"""Results: defined once, for Python, HTTP and the command line."""

from unbraid.results.additive import AdditiveResult
from unbraid.results.mixture import MixtureResult
from unbraid.results.regression import RegressionResult
from unbraid.results.result import Result

__all__ = ["AdditiveResult", "MixtureResult", "RegressionResult", "Result"]
