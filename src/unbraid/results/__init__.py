"""Results: defined once, for Python, HTTP and the command line."""

from unbraid.results.additive import AdditiveResult
from unbraid.results.columns import ColumnsResult
from unbraid.results.mixture import GroupResult, MixtureResult
from unbraid.results.regression import RegressionResult
from unbraid.results.result import Result

AnyResult = RegressionResult | AdditiveResult | MixtureResult | ColumnsResult

__all__ = [
    "AdditiveResult",
    "AnyResult",
    "ColumnsResult",
    "GroupResult",
    "MixtureResult",
    "RegressionResult",
    "Result",
]
