"""Simulate crossing.csv: a day of readings from two thermometers, logged without saying which.

The page serves its own copy, so this writes both, and a test holds them to this script.
"""

from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
COPIES = (ROOT / "examples/crossing.csv", ROOT / "service/unbraid_service/page/crossing.csv")


def simulate(rows: int = 1200) -> str:
    rng = np.random.default_rng(7)
    hour = np.sort(rng.uniform(0, 24, rows))
    outdoors = 17 + 7.5 * np.sin(2 * np.pi * (hour - 9) / 24)
    indoors = 18.5 + 1.6 * np.sin(2 * np.pi * (hour - 15) / 24)
    noise = rng.gamma(6, 0.36, rows) - 6 * 0.36  # Skewed, with mean 0.
    temperature = np.where(rng.random(rows) < 0.62, outdoors, indoors) + noise
    lines = (f"{x:.2f},{y:.2f}\n" for x, y in zip(hour, temperature, strict=True))
    return "hour,temperature\n" + "".join(lines)


if __name__ == "__main__":
    for path in COPIES:
        path.write_text(simulate(), newline="\n")
