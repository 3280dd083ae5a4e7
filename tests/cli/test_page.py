"""The page in a real browser: label, reload, save, and train on what was saved."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli.test_export_loop import KINDS, NAMES, TEXTS
from tests.cli.test_labelling import folders, sheet_in, table

pytestmark = pytest.mark.slow
MARKUP = '</script><img src=x onerror="document.title=1"><b>é</b>', "=1+2", '-"quoted", {{ 7*7 }}\n<!--'
AWKWARD = [f"{MARKUP[row % 7 % 3]} {text}" for row, text in enumerate(TEXTS)]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def opened(browser):
    """Opens a page. It must raise no error, and ask for nothing but itself."""
    context, problems = browser.new_context(viewport={"width": 375, "height": 700}), []

    def opened(name):
        page, address = context.new_page(), Path(name).resolve().as_uri()
        page.on("pageerror", problems.append)
        page.on(
            "request",
            lambda asked: (
                asked.url == address or asked.url.startswith(("data:", "blob:")) or problems.append(asked.url)
            ),
        )
        page.goto(address)
        assert page.evaluate("document.querySelector('main').scrollWidth <= innerWidth")
        return page

    yield opened
    context.close()
    assert not problems


def save(page, press=None):
    with page.expect_download() as download:
        press() if press else page.keyboard.press("Control+s")
    download.value.save_as(download.value.suggested_filename)


def type_name(page, name):
    page.keyboard.press("/")
    page.keyboard.type(name)
    page.keyboard.press("Enter")


@pytest.fixture
def given():
    pd.DataFrame({"text": AWKWARD, "label": NAMES[KINDS]}).query("label != 'none'")[:10].to_csv(
        "few.csv", index=False
    )
    pd.DataFrame({"text": AWKWARD[30:]}).to_csv("export.csv", index=False)
    return "few.csv --unlabelled export.csv"


def test_label_by_keyboard_reload_save_and_train(usvm, opened, given):
    usvm(f"suggest {given} -n 30 -o blank.csv")
    usvm(f"suggest {given} -n 30 -o next.html")
    page, blank = opened("next.html"), sheet_in("blank.csv")
    shown = page.locator(".text").all_text_contents()
    assert shown == [text.removeprefix("'") for text in blank["text"]]
    assert page.title() == "Rows to label"
    assert ["Guess" in text for text in page.locator(".actions").all_text_contents()] == list(
        blank["picked"] == "useful"
    )

    kinds = KINDS[list(map(AWKWARD.index, shown))]
    page.keyboard.press("Enter")
    type_name(page, '=new, "class"')
    for place, kind in enumerate(kinds[2:-1]):
        page.keyboard.press("120"[kind])
        if place == 10:
            page.reload()
    save(page)

    labels = [blank["guess"][0], '\'=new, "class"', *NAMES[kinds[2:-1]], ""]
    assert sheet_in("next.csv").equals(blank.assign(label=labels))
    assert Path("next.csv").read_bytes().splitlines()[0] == Path("blank.csv").read_bytes().splitlines()[0]
    result = json.loads(
        usvm("train few.csv next.csv --unlabelled export.csv --reject-rate 0.1 -o model --json").out
    )
    assert result["classes"] == ['=new, "class"', "lost_card", "pay bill"]
    assert result["rejection"]["basis"] == "validation"


def test_no_answer_is_lost_to_another_tab_or_a_new_page(usvm, opened, given):
    usvm(f"suggest {given} -n 6 -o next.html")
    first, second = opened("next.html"), opened("next.html")
    first.keyboard.press("1")
    second.get_by_text("1 of 6 answered").wait_for()
    second.locator(".item").nth(3).get_by_text("None of these").click()
    first.get_by_text("2 of 6 answered").wait_for()

    usvm(f"suggest {given} -n 9 --seed 1 -o next.html")
    page = opened("next.html")
    assert page.locator("#progress").text_content() == "0 of 9 answered"
    save(page, page.get_by_text("Save those").click)
    assert sheet_in("earlier-next.csv")["label"].tolist() == ["lost_card", "none"]


def test_one_click_answers_a_kind(usvm, opened, given):
    usvm(f"discover {given} -n 2 -o kinds.html")
    page = opened("kinds.html")
    page.locator(".item").nth(2).click(position={"x": 5, "y": 5})
    page.keyboard.press("2")
    page.get_by_text("All: None of these").first.click()
    save(page, page.locator("#save").click)
    sheet = sheet_in("kinds.csv")
    expected = np.where(sheet["kind"] == "0", "none", "").tolist()
    assert sheet["label"].tolist() == [expected[0], "pay bill", *expected[2:]]
    assert "Universum includes the" in usvm("train few.csv kinds.csv --reject-rate 0.1 -o model").err


@pytest.mark.parametrize("form", [table, lambda: folders("png")])
def test_corrections_from_the_page_replace_labels(usvm, opened, form):
    train = form()[0]
    Path("work").mkdir()
    usvm(f"check {train} -o work/doubts.html")
    page = opened("work/doubts.html")
    if form is table:
        assert "shade: " in page.locator(".fields").first.text_content()
    else:
        page.wait_for_function("document.querySelector('img').naturalWidth == 4")
    was = page.locator(".answer").first.text_content()
    page.keyboard.press("2" if was == "ant" else "1")
    save(page)
    sizes = "4 of 'ant', 6 of 'bee'" if was == "ant" else "6 of 'ant', 4 of 'bee'"
    assert sizes in usvm(f"train {train} doubts.csv -o model").err
