"""The held-out rows weigh a text's pretrained vector against its TF-IDF."""

import numpy as np
import pandas as pd
import pytest

from usvm import OpenSetClassifier, UniversumSVCCV, load, save

SIGNS = {
    "Thai": (["ขอยกเลิกคำสั่งซื้อ", "พัสดุอยู่ที่ไหน"], "กขคงจฉชซญดตถทนบปผพฟมยรลวสหอ"),
    "emoji": (["🎉🥳🎂", "😭💔😞"], "🐶🐱🦊🐻🐼🐨🐯🦁🐮🐷"),
}


def unreadable(script, size, seed):
    (signs, noise), random, y = SIGNS[script], np.random.default_rng(seed), np.arange(size) % 2
    return [
        "".join([*random.choice(list(noise), 4), signs[code], *random.choice(list(noise), 4)]) for code in y
    ], y


@pytest.mark.usefixtures("tiny_encoder")
@pytest.mark.parametrize("script", SIGNS)
def test_a_script_that_the_encoder_cannot_read_gets_tfidf_alone(script, tmp_path):
    save(UniversumSVCCV(preprocessor="auto").fit(*unreadable(script, 20, 0)), tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.score(*unreadable(script, 50, 1)) == 1
    assert model[0].encoders_[0].model == "tfidf"


@pytest.mark.slow
def test_a_signal_after_the_encoders_last_token_is_found():
    random, y = np.random.default_rng(0), np.arange(80) % 2
    words = [
        "the",
        "report",
        "shows",
        "that",
        "our",
        "team",
        "has",
        "looked",
        "at",
        "many",
        "small",
        "things",
        "during",
        "last",
        "week",
    ]
    endings = (
        "Verdict: the claim is approved and will be paid.",
        "Verdict: we refuse it for lack of evidence.",
    )
    X = [f"{' '.join(random.choice(words, 300))} {endings[code]}" for code in y]
    assert UniversumSVCCV(preprocessor="auto").fit(X[:30], y[:30]).score(X[30:], y[30:]) > 0.95


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_close_intents_as_the_universum_are_all_used_and_unread_texts_are_strangers(data_dir):
    table = pd.read_csv(data_dir / "banking77.csv").sample(frac=1, random_state=0)
    of_cards = sorted({label for label in table["label"] if "card" in label})
    few = table[table["label"].isin(of_cards[::2])].groupby("label").head(10)
    others = table[table["label"].isin(of_cards[1::2])]["text"][:500]
    model = OpenSetClassifier(preprocessor="auto", random_state=0).fit(
        list(few["text"]), few["label"], X_universum=list(others)
    )
    assert set(model.predict(["🐶🐱🦊", "พัสดุอยู่ที่ไหน"])) == {"unknown"}
