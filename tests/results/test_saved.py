"""Fits that earlier releases saved. `saved/make.py` wrote format 1 at commit 5c6bbeb."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import unbraid

SAMPLES = {
    f"{path.name.split('.')[0]}: {name}": sample
    for path in sorted(Path(__file__).with_name("saved").glob("*.gz"))
    for name, sample in json.loads(gzip.decompress(path.read_bytes())).items()
}


def holds(today, saved):
    """Whether every saved value is still there."""
    if isinstance(saved, dict):
        return all(holds(today[name], value) for name, value in saved.items())
    if isinstance(saved, list):
        return len(today) == len(saved) and all(map(holds, today, saved))
    return today == saved


@pytest.mark.parametrize("name", SAMPLES)
def test_a_saved_fit_opens_whole_and_says_what_it_said(name):
    saved, rows, said = SAMPLES[name].values()
    fit = unbraid.from_json(json.dumps(saved))
    assert holds(json.loads(fit.to_json()), saved | {"format_version": 2})
    assert unbraid.from_json(fit.to_json()) == fit and "%" in str(fit)
    arguments = {"predict_proba": rows, "score_samples": rows, "quantile": [*rows[:-1], 0.9]}
    # Format 1 drew its own lines between grid points, which shows in the paper's jagged curves.
    tolerance = 0.3 if "paper's curves" in name else 0.01
    for method, values in said.items():
        found = getattr(fit, method)(*arguments.get(method, rows[:1]))
        assert np.array(found) == pytest.approx(np.array(values), abs=tolerance), method
