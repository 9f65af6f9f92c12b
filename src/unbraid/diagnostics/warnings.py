"""The warnings of both models, worded for a reader who is not a statistician."""

from unbraid.results.diagnostics import FitWarning


def missing_values(rows: int) -> FitWarning:
    return FitWarning(
        code="missing_values",
        message=f"{_rows(rows)} had a missing value and took no part in the fit.",
    )


def outliers(rows: float) -> FitWarning:
    return FitWarning(
        code="outliers",
        message=f"{_rows(rows)} lay far from every component and did not shape the fit. Look for "
        "typing errors or codes such as -999; the outlier score says which rows they are.",
    )


def repeated_rows(rows: float) -> FitWarning:
    return FitWarning(
        code="repeated_rows",
        message=f"{_rows(rows)} repeat one and the same point, as a stuck sensor would. The point "
        "was counted like any other row, so that it bends no curve.",
    )


def uncertain_count(chosen: int, other: int) -> FitWarning:
    return FitWarning(
        code="uncertain_count",
        message=f"The data are explained nearly as well by {_components(other)} as by {chosen}. "
        "Some may overlap too much to tell apart; give the number if you know it.",
    )


def not_separated(first: int, second: int) -> FitWarning:
    return FitWarning(
        code="not_separated",
        message=f"Components {first} and {second} overlap so much that the data cannot say where "
        "one ends and the other begins. Their weights, shapes and members are a guess, and they "
        "may be one component. Known labels or groups would help.",
    )


def ambiguous_labels(first: int, second: int, places: list[str]) -> FitWarning:
    return FitWarning(
        code="ambiguous_labels",
        message=f"Curves {first} and {second} meet near {', '.join(places)}, and the data cannot "
        "say whether they cross there or touch and turn back. The heights on each side hold, but "
        "which piece continues which is a guess.",
    )


def fewer_components(given: int, supported: int) -> FitWarning:
    return FitWarning(
        code="fewer_components",
        message=f"You asked for {given} components, but the data are explained as well by "
        f"{supported}. Some may be pieces of one real component; leave the number out to "
        "have it chosen.",
    )


def few_subjects(subjects: int) -> FitWarning:
    return FitWarning(
        code="few_subjects",
        message=f"With only {subjects} subjects, a component is hard to tell from a few subjects "
        "who happen to be alike. Treat the number of components and their shares with care.",
    )


def not_converged() -> FitWarning:
    return FitWarning(
        code="not_converged",
        message="The fit was still improving when it stopped, which happens when the data allow "
        "many nearly equal answers. Treat its details with care, or try fewer components.",
    )


def _components(count: int) -> str:
    return "1 component" if count == 1 else f"{count} components"


def _rows(count: float) -> str:
    return "1 row" if round(count) == 1 else f"{count:,.0f} rows"
