"""Separate mixed data into its hidden curves and groups."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unbraid.api import fit_mixture, fit_regression
    from unbraid.client import AsyncClient, Client
    from unbraid.errors import InputError, LimitError, UnbraidError
    from unbraid.fits import AdditiveFit, ColumnsFit, MixtureFit, RegressionFit
    from unbraid.subsets.fitset import FitSet, from_json, load
    from unbraid.tables import read_table

__all__ = [
    "AdditiveFit",
    "AsyncClient",
    "Client",
    "ColumnsFit",
    "FitSet",
    "InputError",
    "LimitError",
    "MixtureFit",
    "RegressionFit",
    "UnbraidError",
    "fit_mixture",
    "fit_regression",
    "from_json",
    "load",
    "read_table",
]

_HOMES = {
    "client": ("AsyncClient", "Client"),
    "errors": ("InputError", "LimitError", "UnbraidError"),
    "api": ("fit_mixture", "fit_regression"),
    "fits": ("AdditiveFit", "ColumnsFit", "MixtureFit", "RegressionFit"),
    "subsets.fitset": ("FitSet", "from_json", "load"),
    "tables": ("read_table",),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts at once."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"unbraid.{module}"), name)
    raise AttributeError(f"module 'unbraid' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
