"""Run the README's example, and save its figure as docs/images/histogram.png."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parents[1]

if __name__ == "__main__":
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1], {})
    plt.gcf().set_size_inches(7, 3)
    plt.savefig(ROOT / "docs/images/histogram.png", dpi=100, bbox_inches="tight")
