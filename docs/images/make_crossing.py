"""Draw crossing.png, the README's picture: the example's rows as they come, and as fitted."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import unbraid
from unbraid.display import style
from unbraid.display.curves import draw_main
from unbraid.display.palette import MUTED

HERE = Path(__file__).parent

data = pd.read_csv(HERE.parents[1] / "examples/crossing.csv")
fit = unbraid.fit_regression(data.hour, data.temperature)

figure = Figure((10, 3.6), layout="constrained")
before, after = figure.subplots(1, 2, sharex=True, sharey=True)
before.scatter(data.hour, data.temperature, 12, MUTED, alpha=0.55, linewidth=0)
draw_main(after, fit, None)
shares = " and ".join(f"{weight:.0%}" for weight in fit.weights)
style.dress(before, "hour", "temperature", "Your rows, without labels")
style.dress(after, "hour", "", f"What unbraid finds: {fit.n_components} curves, with {shares}")
figure.savefig(HERE / "crossing.png", dpi=140)
