"""Write saved fits, and what they predict, with the installed release, for each new format."""

import gzip
import json
from pathlib import Path

import numpy as np

import unbraid

rng = np.random.default_rng(0)
x, second, child = rng.random(600), rng.random(600) < 0.35, np.arange(600) // 10
y = np.where(second, 2 - 4 * x, np.sin(5 * x)) + (0.1 + 0.3 * x) * rng.gamma(3, 0.5, 600)
heights = np.where(child % 3, x, 4 * x) + rng.normal(0, 0.5, 60)[child] + rng.normal(0, 0.1, 600)
column = np.where(second, rng.normal(9, 0.5, 600), rng.gamma(3, 1, 600))
dates = np.datetime_as_string(np.datetime64("2024-01-01") + (366 * x).astype("m8[D]")).tolist()
paper, varying = {"method": "minimum_distance"}, {"varying_weights": True, "varying_spread": True}
cases = {
    "curves": ((x, y), {"bootstrap": 10, "noise": "separate", **varying}),
    "dated": ((dates, y), {"label": np.where(x < 0.1, np.where(second, "b", "a"), "")}),
    "subjects": ((x, heights), {"group": child}),
    "paper's curves": ((x, y), paper),
    "groups": ((column,), {"bootstrap": 10}),
    "paper's groups": ((column,), paper),
}
samples = {}
for name, (columns, options) in cases.items():
    fit_model = unbraid.fit_regression if len(columns) == 2 else unbraid.fit_mixture
    fit = fit_model(*columns, 2, grid_size=101, **options)
    rows = [np.asarray(values)[:40].tolist() for values in columns]
    said = {"predict_proba": fit.predict_proba(*rows), "score_samples": fit.score_samples(*rows)}
    said["quantile"] = fit.quantile(*rows[:-1], 0.9)
    if len(columns) == 2:
        said |= {"predict": fit.predict(rows[0]), "predict_weights": fit.predict_weights(rows[0])}
        said |= {"band": np.array(fit.band(rows[0]))} if fit.standard_errors is not None else {}
    samples[name] = {"fit": json.loads(fit.to_json()), "rows": rows}
    samples[name]["said"] = {method: values.tolist() for method, values in said.items()}
path = Path(__file__).with_name(f"format-{fit.format_version}.json.gz")
path.write_bytes(gzip.compress(json.dumps(samples).encode(), mtime=0))
