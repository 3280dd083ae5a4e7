from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.utils import Bunch

from reproductions import __main__ as command
from reproductions import claims, page
from reproductions.__main__ import TABLES
from reproductions.cells import Cell
from reproductions.samples import Hypercube, Letters, Mnist, Reuters, WinMac
from reproductions.store import Store
from reproductions.tables import Estimate

PAGE = Path(__file__).parents[1] / "docs/reproduction.md"


def cell_of(name, setting, universum):
    (cell,) = (one.cell for one in TABLES[name].lines if (one.setting, one.universum) == (setting, universum))
    return cell


def mean_errors(cell, draws, **sampler):
    errors = replace(cell, draws=draws, sampler=replace(cell.sampler, **sampler)).measure()
    return np.mean(errors.svm), np.mean(errors.usvm)


def invented(table, gain):
    """Errors on the published SVM's, from which each line gains `gain(line)` give or take 0.01."""
    noise = 0.01 * (-1) ** np.arange(10)
    return [
        (one, Bunch(svm=[one.published_svm] * 10, usvm=one.published_svm - gain(one) + noise))
        for one in table.lines
    ]


@pytest.mark.parametrize(
    ("name", "setting", "universum", "smaller", "ceiling"),
    [
        ("table1", 500, "averages", {"n_train": 200}, 6),
        ("table2", 500, "averages", {"n_train": 200}, 6),
        ("table3", 200, "digit 3", {"n_universum": 500}, 6),
        ("table6", 200, "lower case", {}, 5),
        ("example2", 1000, "digit 3", {"n_train": 200, "n_val": 200, "n_universum": 200}, 7),
        ("costs", "0.1", "digit 3", {"n_train": 200, "n_val": 200, "n_universum": 200}, 7),
    ],
)
def test_images_are_classified_well(name, setting, universum, smaller, ceiling, data_dir):
    assert all(0 < error < ceiling for error in mean_errors(cell_of(name, setting, universum), 1, **smaller))


def test_commodity_news_helps_fifty_stories(data_dir):
    svm, usvm = mean_errors(cell_of("table4", 50, "M14"), 3)
    assert usvm < svm - 1


def test_the_readings_of_winmac(data_dir):
    svm, plain = mean_errors(cell_of("table5", 10, "plain averages"), 2)
    _, scaled = mean_errors(cell_of("table5", 10, "averages of unit length"), 2)
    _, extra = mean_errors(cell_of("table5", 10, "averages that use extra labels"), 2)
    no_intercept, _ = mean_errors(cell_of("table5b", 10, "averages of unit length"), 2)
    assert plain == pytest.approx(svm, abs=1)
    assert scaled == pytest.approx(no_intercept, abs=2)
    assert extra + 5 < scaled < svm - 5


@pytest.mark.slow
def test_other_seeds_give_the_error_that_the_page_quotes(data_dir):
    cell = cell_of("table1", 1000, "other digits")
    sampler = replace(cell.sampler, n_universum=10)  # only the plain SVM is wanted
    errors = replace(cell, sampler=lambda seed: sampler(seed + 10)).measure()
    assert f"{Estimate.of(errors.svm)} with the seeds 10 to 19" in PAGE.read_text(encoding="utf-8")


def test_averages_do_not_help_on_the_hypercube():
    cell = cell_of("example1", 1000, "averages")
    cell = replace(cell, search=cell.search | {"ratios": [0.01, 1], "epsilons": [0.1]})
    svm, usvm = mean_errors(cell, 1, n_train=300)
    assert 30 < svm < 45
    assert usvm == pytest.approx(svm, abs=2)


@pytest.mark.parametrize(
    "sampler", [Mnist(None), Reuters(1000), WinMac(100, 1000), Letters(200, "c")], ids=repr
)
def test_parts_share_no_rows(sampler, data_dir):
    parts = sampler(0)[:3]
    direction = np.random.default_rng(0).random(parts[0].X.shape[1])
    train, val, test = (set((part.X @ direction).round(10)) for part in parts)
    # WinMac holds a few posts twice.
    assert max(len(train & val), len(train & test), len(val & test)) <= 2 * isinstance(sampler, WinMac)


def test_test_rows_have_no_say():
    cell = cell_of("table7", "XOR, poly", "our vectors")

    def flipped(seed):
        sample = cell.sampler(seed)
        return sample._replace(test=sample.test._replace(y=-sample.test.y))

    errors, opposite = (replace(cell, sampler=one, draws=2).measure() for one in (cell.sampler, flipped))
    assert np.add(errors.usvm, opposite.usvm) == pytest.approx(100)


def test_every_setting_is_in_the_key():
    cell = Cell(Hypercube(10), {"search": "grid"})
    others = [
        replace(cell, draws=2),
        replace(cell, sampler=Hypercube(11)),
        replace(cell, search={"Cs": [1]}),
    ]
    assert len({one.key for one in [cell, *others]}) == 4


@pytest.mark.parametrize(
    "name",
    ["table1", "table2", "table3", "table4", "table5", "table5b", "table6", "table7", "example2", "costs"],
)
def test_no_claim_holds_without_a_gain(name):
    text = " ".join(TABLES[name].claim(invented(TABLES[name], lambda line: -1))).lower()
    assert "**confirmed" not in text
    assert "confirmed" in text


@pytest.mark.parametrize(
    "name", [name for name, table in TABLES.items() if table.claim and name != "table5b"]
)
def test_the_published_errors_bear_out_their_claims(name):
    # Noise gained 0.01 in the paper, which the invented draws are exact enough to call a gain.
    measured = invented(
        TABLES[name], lambda line: (line.published_svm - line.published) * (line.universum != "noise")
    )
    text = " ".join(TABLES[name].claim(measured)).lower()
    assert "**confirmed" in text
    assert "not confirmed" not in text


def test_reaching_a_published_error():
    assert claims.reaches(1.0, [0.1, 0.2])
    assert claims.reaches(1.0, [1.1, 1.3])
    assert not claims.reaches(1.0, [2.1, 2.3])


def test_exhibits(tmp_path, data_dir):
    store, tables = Store(tmp_path), [TABLES["histograms"], replace(TABLES["table3"], lines=(), claim=None)]
    for table in tables:
        store.complete(table.exhibit)
    page.write(tmp_path / "page.md", tables, store)
    assert "**Confirmed:** averages lie closer" in (tmp_path / "page.md").read_text(encoding="utf-8")
    assert (tmp_path / "images/reproduction-histograms.png").stat().st_size > 10_000
    assert np.argmax(np.delete(store.get(tables[1].exhibit).rho, [5, 8], axis=0)[:, 0]) == 3


def test_the_command_resumes_redoes_and_skips_missing_data(tmp_path, monkeypatch, capsys):
    toy = TABLES["table7"]
    (line,) = (one for one in toy.lines if (one.setting, one.universum) == ("XOR, poly", "our vectors"))
    line = replace(line, setting=50, cell=replace(line.cell, draws=3))
    tables = {"table5": TABLES["table5"], "table7": replace(toy, lines=[line], curve=True)}
    monkeypatch.setattr(command, "TABLES", tables)
    monkeypatch.setenv("USVM_DATA", str(tmp_path))
    store, path = Store(tmp_path / "progress"), tmp_path / "page.md"

    def run(*arguments):
        command.main([*arguments, "--jobs", "1", "--progress", str(store.folder), "--page", str(path)])
        return capsys.readouterr().out

    assert "Skipping table5. winmac.npz is not in" in run()
    errors = store.get(line.cell)
    assert np.mean(errors.usvm) < np.mean(errors.svm) - 3
    assert f"| {np.mean(errors.usvm):.2f} ± " in path.read_text(encoding="utf-8")
    assert (tmp_path / "images/reproduction-table7.png").exists()
    assert "1/1" not in run()
    assert "1/1 table7: Toy(problem='XOR'), grid search" in run("table7", "--redo")

    text = path.read_text(encoding="utf-8")
    store.forget(line.cell)
    run("table5")
    assert path.read_text(encoding="utf-8") == text
