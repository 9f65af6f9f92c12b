"""A fit's warnings for a reader: each said once, and in the words of the summary."""

import re
from collections import defaultdict

from unbraid.display.wording import listed, noun, place_name, plain
from unbraid.results import RegressionResult, Result
from unbraid.results.diagnostics import READING_NOTE, SURE, FitWarning

_LONGEST = 1000


def cautions(fit: Result) -> list[str]:
    by_code: dict[str, list[str]] = defaultdict(list)
    for warning in _warnings(fit):
        by_code[warning.code].append(_in_readers_words(fit, plain(warning.message, _LONGEST)))
    if isinstance(fit, RegressionResult) and "ambiguous_labels" in by_code:
        by_code["ambiguous_labels"] = _unsure_meetings(fit) or by_code["ambiguous_labels"]
    return [text for messages in by_code.values() for text in _merged(messages)]


def warning_names(fit: Result) -> list[str]:
    codes = dict.fromkeys(warning.code.replace("_", " ") for warning in _warnings(fit))
    return [_in_readers_words(fit, code) for code in codes]


def notes(fit: Result) -> list[str]:
    return [plain(note.message, _LONGEST) for note in fit.warnings if note.code == READING_NOTE]


def _warnings(fit: Result) -> list[FitWarning]:
    return [warning for warning in fit.warnings if warning.code != READING_NOTE]


def _in_readers_words(fit: Result, text: str) -> str:
    text = re.sub(r"\bcomponent", noun(fit), text)
    return re.sub(r"\bComponent", noun(fit).capitalize(), text)


def _unsure_meetings(fit: RegressionResult) -> list[str]:
    """Worded from the meetings themselves, so that x is named and written as everywhere else."""
    places: dict[tuple[int, int], list[str]] = defaultdict(list)
    for meeting in fit.meetings:
        if meeting.confidence < SURE:
            places[meeting.components].append(place_name(fit, meeting.x))
    return [
        f"Curves {first} and {second} meet near {' and '.join(names)}; they may cross or touch "
        "there. The heights on each side hold, but which piece continues which is a guess."
        for (first, second), names in sorted(places.items())
    ]


def _merged(messages: list[str]) -> list[str]:
    """Messages that agree after their last digit become one, which lists how each began."""
    openings: dict[str, list[str]] = defaultdict(list)
    for message in dict.fromkeys(messages):
        ending = re.split(r"\d", message)[-1]
        opening = message.removesuffix(ending)
        openings[ending].append(opening[:1].lower() + opening[1:] if openings[ending] else opening)
    return [listed(starts) + ending for ending, starts in openings.items()]
