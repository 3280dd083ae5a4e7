"""The exported script reads a table as spreadsheets save it."""

import numpy as np
import pandas as pd
import pytest

from usvm._cli import main

predict = pytest.importorskip("usvm._model.export.predict")

PLAIN = "size,day\n0.5,2024-03-02\n2.25,2024-03-25\n"


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """Of a model that was trained on ISO's dates, with no gaps."""
    folder, random = tmp_path_factory.mktemp("saved"), np.random.default_rng(0)
    days = [f"2024-03-{day:02}" for day in random.integers(1, 29, 40)]
    table = pd.DataFrame({"size": random.normal(size=40) + [0, 2] * 20, "day": days, "label": [0, 1] * 20})
    table.to_csv(folder / "train.csv", index=False)
    assert main(["train", str(folder / "train.csv"), "--universum", "none", "-o", str(folder / "model")]) == 0
    assert main(["export", str(folder / "model"), "-o", str(folder / "out")]) == 0
    script = predict.Model(folder / "out")

    def answers(content, encoding="utf-8"):
        (folder / "new.csv").write_text(content, encoding)
        return script.predict(script.read(folder / "new.csv"))

    return answers


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace(",", "\t"),
        "Sizes; March\n\n" + PLAIN,
        "sep=;\n" + PLAIN.replace(",", ";"),
        PLAIN + ",\n,\n",
        "size,day\n0.5,02/03/2024\n2.25,25/03/2024\n",
        "size,day\n0.5,3/2/2024 0:00\n2.25,3/25/2024 0:00\n",
    ],
)
def test_the_same_table_gets_the_same_answers(answers, content):
    assert answers(content) == answers(PLAIN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PLAIN.replace("2.25", ""), "row 2, 'size' is empty"),
        ("size,day\n0.5,02/03/2024\n", "'02/03/2024' is not a date"),
        ("size,day\n", "no rows"),
        ("size,when\n0.5,2024-03-02\n", r"each of \['day'\]"),
        ('size\tday\tnote\n1\t2024-03-02\t"a\n2\t2024-03-03\tb"\n', "spans several lines"),
        ("größe," + PLAIN, "not in UTF-8"),
    ],
)
def test_a_file_in_doubt_is_refused_with_the_cause(answers, content, cause):
    with pytest.raises(ValueError, match=cause):
        answers(content, "cp1252")
