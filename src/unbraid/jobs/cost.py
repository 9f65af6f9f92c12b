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
_BYTES_PER_NUMBER = 20
_PREVIEW_CELLS = 10_000  # Of groups in several columns.
_ATOMS = 3  # For each of those groups. An atom holds a mean and a covariance.
_COEFFICIENTS = 17  # For each covariate and component. Their covariance is stored as a triangle.
_EFFECT_NUMBERS = 200  # Likewise: the effect and its errors on a grid.


def is_small(request: AnyRequest, rows: int) -> bool:
    """A guess. A job that proves it wrong becomes a large one: see `renew` in the script."""
    pairs = (request.n_components or _USUAL_SEARCH) ** 2
    one_fit = max(rows, _FEWEST_ROWS) * pairs * _FACTORS[request.model] * _FACTORS[request.method]
    columns = max(len(each(names)) for names in request.names.values())
    return request.by is None and one_fit * columns**2 * (1 + request.bootstrap) <= _SMALL


def result_bytes(request: AnyRequest, subsets: int = 1) -> int:
    """The room to keep for the result. Many subsets will not all have the largest K."""
    usual = request.n_components or _USUAL_SEARCH
    components = request.n_components or max(MAX_COMPONENTS / subsets, usual)
    one = _BYTES_PER_POINT * request.grid_size + _BYTES_PER_NUMBER * request.bootstrap
    numbers = 0
    if (columns := len(each(request.names["y"]))) > 1:
        numbers = _PREVIEW_CELLS + usual * _ATOMS * columns * (columns + 1)
    if (effects := len(each(request.names.get("x", []))) * usual) > usual:
        numbers = _EFFECT_NUMBERS * effects + (_COEFFICIENTS * effects) ** 2 // 2
    return round(subsets * (_OTHER_BYTES + one * components + _BYTES_PER_NUMBER * numbers))
