"""Draw the tutorial's pictures, by running its code from the root of the repository."""

import re
from pathlib import Path

from matplotlib import pyplot

HERE = Path(__file__).parent

blocks = re.findall(r"```python\n(.*?)```", (HERE.parent / "tutorial.md").read_text(), re.DOTALL)
exec("".join(blocks[:3]), {})
for number, name in zip(pyplot.get_fignums(), ("groups", "curves"), strict=True):
    pyplot.figure(number).savefig(HERE / f"tutorial-{name}.png", dpi=100)
