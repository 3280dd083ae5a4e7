"""Draw the pictures of the README and of the tutorials, from their own examples."""

import re
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
from playwright.sync_api import sync_playwright
from sklearn.base import clone
from sklearn.utils import Bunch

from usvm import ProjectionDisplay
from usvm._cli import main

ROOT = Path(__file__).resolve().parents[1]
IMAGES = ROOT / "docs/images"


def run(page):
    """Run a page's Python examples, and return the names that they define."""
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(code, names)
    return Bunch(**names)


def draw_readme():
    example = run("README.md")
    data, search = example.data, example.search
    figure = plt.figure(figsize=(8.4, 4), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=[1, 4.5])

    kinds = {
        "One class": data.X_train[data.y_train == 5],
        "The Universum: neither": data.X_universum,
        "The other class": data.X_train[data.y_train == 8],
    }
    for ax, (title, rows) in zip(top.subplots(1, 3, gridspec_kw={"wspace": 0.2}), kinds.items(), strict=True):
        ax.imshow(np.hstack(rows[:5].reshape(-1, 28, 28)), cmap="gray_r")
        ax.set_title(title)
        ax.set_axis_off()

    # The same model with the Universum, whether or not the search kept it on these rows.
    held = clone(search.svm_).set_params(C_universum=1).fit(example.X, example.y, X_universum=example.U)
    models = {"Plain SVM": search.svm_, "Universum SVM": held}
    unseen = data.X_universum[len(example.U) :] / 255
    for ax, (title, model) in zip(bottom.subplots(1, 2, sharey=True), models.items(), strict=True):
        ProjectionDisplay.from_estimator(
            model, data.X_test / 255, data.y_test, X_universum=unseen, ax=ax, xlim=(-1.8, 1.8)
        )
        ax.set_title(f"{title}, on new images")
    figure.savefig(IMAGES / "histogram.png", dpi=110, bbox_inches="tight")


def draw_page(line, name, picture, keys=()):
    """A command's page in Chromium, after these keys."""
    main([*line.split(), "-o", name])
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 900, "height": 700})
        page.goto(Path(name).resolve().as_uri())
        for key in keys:
            page.keyboard.press(key)
        page.screenshot(path=IMAGES / picture)


def draw_pages():
    with TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "docs/tutorials/clinc150", ".", dirs_exist_ok=True)
        draw_page(
            "suggest --class-names classes.txt --unlabelled export.csv -n 120 --random-share 0.5",
            "next.html",
            "page.png",
            ["Enter"],
        )
        run("docs/tutorials/images.md")
        draw_page("discover labelled --unlabelled unsorted", "kinds.html", "page-of-kinds.png")


if __name__ == "__main__":
    draw_pages()
    draw_readme()
    run("docs/tutorials/universum.md").display.figure_.savefig(IMAGES / "tutorial-histogram.png", dpi=100)
