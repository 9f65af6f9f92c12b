import json

import pytest
from tests.service.calls import CURVES, GROUPS

from unbraid import requests
from unbraid.jobs import cost
from unbraid.jobs.records import FIT_REQUEST

VARYING = {"noise": "separate", "varying_weights": True, "varying_spread": True}


@pytest.mark.parametrize("grid_size", [51, 2001])
@pytest.mark.parametrize(
    "body", [CURVES | VARYING, GROUPS | {"bootstrap": 20}], ids=["curves", "groups"]
)
def test_a_result_fits_into_the_room_that_was_kept_for_it(body, grid_size):
    request = FIT_REQUEST.validate_json(json.dumps(body | {"grid_size": grid_size}))
    assert len(requests.run(request, request.inline_table()).to_json()) <= cost.result_bytes(
        request
    )
