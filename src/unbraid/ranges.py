"""A range for the number of components."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from unbraid.options import FitOptions
from unbraid.progress import silent
from unbraid.results import Result

_P = ParamSpec("_P")
_R = TypeVar("_R", bound=Result)


def within_range(fit_model: Callable[_P, _R]) -> Callable[_P, _R]:
    """Let `n_components` be a range or a pair. A K chosen outside it gives way to the nearest."""
    signature = inspect.signature(fit_model)

    @wraps(fit_model)
    def fit(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        call = signature.bind(*args, **kwargs)
        given = call.arguments.get("n_components")
        options = call.arguments.setdefault("options", {})
        if isinstance(given, range | tuple | list):
            ends = [*given[:1], *given[-1:]] if isinstance(given, range) else given
            call.arguments["n_components"], options["component_range"] = None, ends
        found = fit_model(*call.args, **call.kwargs)
        if (given := options.pop("component_range", None)) is None:
            return found
        least, most = FitOptions.parse(component_range=given).component_range or (1, 1)
        if least <= found.n_components <= most:
            return found
        progress = call.arguments.get("progress", silent)
        call.arguments["n_components"] = min(max(found.n_components, least), most)
        call.arguments["progress"] = lambda stage, _: progress(stage, 1.0)
        return fit_model(*call.args, **call.kwargs)

    return fit
