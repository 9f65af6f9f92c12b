"""Fit each subset in this process."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial, wraps
from typing import Any, ParamSpec, Protocol, TypeVar, cast, overload

from unbraid.arrays import Column, Indices, read_categories
from unbraid.fits import Fit
from unbraid.progress import Progress, part_of, silent
from unbraid.roles import ROLES
from unbraid.subsets.fitset import FitSet, Outcome, outcome_of
from unbraid.subsets.split import sliceable, split_to_fit, take

P = ParamSpec("P")
Single = TypeVar("Single", bound=Fit, covariant=True)


class _Fitter(Protocol[P, Single]):
    @overload
    def __call__(self, *arguments: P.args, **options: P.kwargs) -> Single: ...
    @overload
    def __call__(self, *arguments: Any, by: Column, **options: Any) -> FitSet: ...


def fit_each(
    by_name: str,
    subsets: Mapping[str, Indices],
    fit: Callable[[Indices, Progress], Fit],
    progress: Progress,
) -> FitSet:
    def outcomes() -> Iterator[tuple[str, int, Outcome]]:
        for number, (name, rows) in enumerate(subsets.items()):
            own = part_of(progress, number / len(subsets), (number + 1) / len(subsets))
            yield name, len(rows), outcome_of(partial(fit, rows, own), rows)

    return FitSet.of(by_name, outcomes())


def by_subset(fit_one: Callable[P, Single]) -> _Fitter[P, Single]:
    """Give a fitting function the argument `by`, with which it returns a `FitSet`."""
    signature = inspect.signature(fit_one)

    @wraps(fit_one)
    def fit(*arguments: Any, by: Column | None = None, **options: Any) -> Fit | FitSet:
        if by is None:
            return fit_one(*arguments, **options)
        given = signature.bind(*arguments, **options).arguments
        given |= given.pop("options", {})
        progress, length = given.pop("progress", silent), len(read_categories(by, "by")[0])
        roles = [role for role in ROLES if given.get(role) is not None]
        columns = {role: sliceable(given.pop(role), length, role) for role in roles}

        def fit_rows(rows: Indices, progress: Progress) -> Fit:
            return cast(Callable[..., Fit], fit_one)(
                **take(columns, rows), **given, progress=progress
            )

        name = getattr(by, "name", None)
        by_name = name if isinstance(name, str) and name else "by"
        return fit_each(by_name, split_to_fit(by), fit_rows, progress)

    return cast(_Fitter[P, Single], fit)
