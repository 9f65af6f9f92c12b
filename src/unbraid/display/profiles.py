"""Groups in several columns, in words: what each is like, and which columns tell them apart."""

from collections.abc import Iterator

import numpy as np

from unbraid.display.wording import Notation, number, plain, some
from unbraid.results import ColumnsResult

_IN_TABLE, _IN_PROFILE = 3, 3  # Columns that are named.
_NAME = 24
_MARKED = 0.5  # In the column's standard deviations: a mean that stands out from the others'.
_TELLING = 0.1  # The least importance worth a mention.
_SET_ASIDE = {
    "unrelated": "Unrelated to the groups and to the other columns",
    "redundant": "Left out as a copy or a sum of other columns",
    "constant": "Left out as constant",
}


def ranked(fit: ColumnsResult) -> list[int]:
    """The columns that vary in their own right, the most important first."""
    places = [c for c, column in enumerate(fit.columns) if column.role in ("used", "unrelated")]
    return sorted(places, key=lambda c: (-fit.columns[c].importance, fit.columns[c].role != "used"))


def standings(fit: ColumnsResult) -> np.ndarray:
    """(K, columns) each mean's distance from that of all rows, in their standard deviations.

    It is taken on the fitted scales, and is 0 in a column that is not used.
    """
    model, found = fit.parameters, np.zeros_like(fit.means)
    centre, covariance = model.atoms.moments
    found[:, model.family.places] = (model.means - centre) / np.sqrt(covariance.diagonal())
    return found


def column_table(fit: ColumnsResult) -> dict[str, list[str]]:
    table = {}
    for c in ranked(fit)[:_IN_TABLE]:
        span = Notation.of(fit.columns[c].range).span
        pairs = zip(fit.means.T[c], fit.sds.T[c], strict=True)
        heading = f"{plain(fit.columns[c].name, _NAME)} ± sd"
        table[heading] = [
            f"{span(mean, scale=3 * sd)} ± {number(sd, scale=3 * sd)}" for mean, sd in pairs
        ]
    return table


def column_findings(fit: ColumnsResult) -> Iterator[str]:
    names = [plain(column.name, _NAME) for column in fit.columns]
    if fit.n_components > 1:
        telling = [c for c in ranked(fit) if fit.columns[c].importance >= _TELLING]
        shares = [f"{names[c]} ({fit.columns[c].importance:.0%})" for c in telling]
        yield (
            f"How well each column alone tells the groups apart: {some(shares)}."
            if telling
            else "No column alone tells the groups apart; only their combination does."
        )
        for k, standing in enumerate(standings(fit)):
            marked = sorted(ranked(fit), key=lambda c: -abs(standing[c]))[:_IN_PROFILE]
            sides = {
                word: [names[c] for c in marked if sign * standing[c] > _MARKED]
                for word, sign in (("high", 1), ("low", -1))
            }
            traits = [f"{word} in {some(own)}" for word, own in sides.items() if own]
            yield f"Group {k} is {', and '.join(traits) or 'near the mean in every column'}."
    for role, phrase in _SET_ASIDE.items():
        if own := [n for n, column in zip(names, fit.columns, strict=True) if column.role == role]:
            yield f"{phrase}: {some(own)}."
    for scale in ("log", "logit"):
        if own := [names[c] for c in ranked(fit) if fit.columns[c].scale == scale]:
            yield f"Fitted on the {scale} scale: {some(own)}."
