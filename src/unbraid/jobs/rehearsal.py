"""Two tiny jobs that a process runs at its start, so that no caller waits for imports."""

import json
from collections.abc import Iterator

import pyarrow as pa

from unbraid.jobs.records import FIT_REQUEST, AnyRequest

_X = [row / 7 for row in range(60)]
_Y = [10 * (row % 3 == 0) + (row * 37 % 23) / 23 for row in range(60)]


def rehearsals() -> Iterator[tuple[AnyRequest, pa.Table]]:
    for body in ({"model": "regression", "x": _X}, {"model": "mixture"}):
        request = FIT_REQUEST.validate_json(json.dumps({"y": _Y, "n_components": 2, **body}))
        yield request, request.inline_table()
