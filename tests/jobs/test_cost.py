import json

import numpy as np
import pytest
from benchmarks.models import Clouds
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
    assert_room_was_kept(body | {"grid_size": grid_size})


def test_so_does_a_result_of_many_columns():
    y = Clouds([0.4, 0.3, 0.3], width=50).sample(600)[0]
    assert_room_was_kept({"model": "mixture", "y": named(y), "n_components": 3})


def test_so_does_a_result_of_covariates_whose_effects_are_all_curved():
    rng = np.random.default_rng(0)
    x, labels = rng.random((500, 6)), rng.integers(2, size=(500, 1))
    y = (4 * labels + np.sin(6 * x + 2 * labels)).sum(axis=1) + rng.normal(0, 0.2, 500)
    assert_room_was_kept({"model": "regression", "x": named(x), "y": y.tolist(), "n_components": 2})


def named(table):
    return {f"c{j}": column.tolist() for j, column in enumerate(table.T)}


def assert_room_was_kept(body):
    request = FIT_REQUEST.validate_json(json.dumps(body))
    size = len(requests.run(request, request.inline_table()).to_json())
    assert size <= cost.result_bytes(request) <= 20 * size
