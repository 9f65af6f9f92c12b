"""Simulate clinic.csv: a blood marker at five visits of each patient in a trial.

Some of the patients respond, and nobody has noted which. The laboratory cannot measure below 0.5.
"""

from pathlib import Path

import numpy as np

PATH = Path(__file__).with_name("clinic.csv")


def simulate(patients: int = 160) -> str:
    rng = np.random.default_rng(3)
    patient, week = np.repeat(np.arange(patients), 5), np.tile([0, 2, 4, 8, 12], patients)
    age = rng.integers(25, 80, patients)[patient]
    is_high = patient % 2 == 1
    responds = rng.random(patients)[patient] < np.where(is_high, 0.65, 0.25)
    level = 3 + 0.01 * (age - 50) + rng.normal(0, 0.25, patients)[patient]
    marker = np.exp(level - 0.27 * week * responds + rng.normal(0, 0.25, len(week)))
    cells = ["<0.5" if value < 0.5 else f"{value:.2f}" for value in marker]
    rows = zip(patient + 1, age, np.where(is_high, "high", "low"), week, cells, strict=True)
    lines = ("P{:03},{},{},{},{}\n".format(*row) for row in rows)
    return "patient,age,dose,week,marker\n" + "".join(lines)


if __name__ == "__main__":
    PATH.write_text(simulate(), newline="\n")
