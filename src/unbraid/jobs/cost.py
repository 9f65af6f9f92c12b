"""What a job is expected to take, known from its request alone."""

from unbraid.jobs.records import AnyRequest
from unbraid.options import MAX_COMPONENTS
from unbraid.roles import each

_FEWEST_ROWS = 2000  # The search takes no less time on fewer.
_USUAL_SEARCH = 4  # Choosing K costs about as much as a fit with this K.
_SMALL = 10_000 * _USUAL_SEARCH**2  # About a second.
_FACTORS = {"regression": 1, "mixture": 0.1, "likelihood": 1, "minimum_distance": 5}

_BYTES_PER_POINT = 180  # Of one component: some nine arrays on the grid, at 20 digits a number.
_OTHER_BYTES = 64 << 10  # The preview of the rows, and the diagnostics.


def is_small(request: AnyRequest, rows: int) -> bool:
    """A guess. A job that proves it wrong becomes a large one: see `renew` in the script."""
    pairs = (request.n_components or _USUAL_SEARCH) ** 2
    one_fit = max(rows, _FEWEST_ROWS) * pairs * _FACTORS[request.model] * _FACTORS[request.method]
    columns = max(len(each(names)) for names in request.names.values())
    return request.by is None and one_fit * columns**2 * (1 + request.bootstrap) <= _SMALL


def result_bytes(request: AnyRequest, subsets: int = 1) -> int:
    """The room to keep for the result. Many subsets will not all have the largest K."""
    one = _BYTES_PER_POINT * request.grid_size + 20 * request.bootstrap
    components = max(MAX_COMPONENTS, _USUAL_SEARCH * subsets)
    if request.n_components:
        components = request.n_components * subsets
    return _OTHER_BYTES * subsets + one * components
