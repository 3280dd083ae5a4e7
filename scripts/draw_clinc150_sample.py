"""Draw the tutorials' sample of CLINC150: python scripts/draw_clinc150_sample.py CLINC150.CSV

The file has the data set's requests in the columns text, label and split.
"""

import sys
from pathlib import Path

import pandas as pd

TARGET = Path(__file__).parents[1] / "docs/tutorials/clinc150"
BANKING = [
    "account_blocked",
    "balance",
    "bill_balance",
    "bill_due",
    "freeze_account",
    "interest_rate",
    "min_payment",
    "order_checks",
    "pay_bill",
    "pin_change",
    "report_fraud",
    "routing",
    "spending_history",
    "transactions",
    "transfer",
]


def draw(requests):
    """Return each file's rows, by its name."""
    requests = requests.sample(frac=1, random_state=0)
    train, test = (requests[requests.split == split] for split in ("train", "test"))
    not_other = [*BANKING, "oos"]
    tested = [
        test[test.label.isin(BANKING)],
        test[~test.label.isin(not_other)].head(400).assign(label="other"),
        test[test.label == "oos"].head(400),
    ]
    banking, others = train[train.label.isin(BANKING)], train[~train.label.isin(not_other)]
    few = banking.groupby("label").head(5)
    rest = banking.drop(few.index)
    export = pd.concat([rest[:1125], others[:750]]).sample(frac=1, random_state=0)
    checked = pd.concat([rest[1125:], others[750:1050].assign(label="other")])
    return {
        "train.csv": banking.groupby("label").head(20)[["text", "label"]],
        "others.csv": others.head(400)[["text"]],
        "few.csv": few[["text", "label"]],
        "export.csv": export[["text"]],
        "key.csv": export.assign(label=export.label.where(export.label.isin(BANKING), "none"))[
            ["text", "label"]
        ],
        "checked.csv": checked[["text", "label"]],
        "test.csv": pd.concat(tested)[["text", "label"]],
    }


if __name__ == "__main__":
    (TARGET / "classes.txt").write_text("".join(f"{name}\n" for name in BANKING))
    for name, rows in draw(pd.read_csv(sys.argv[1], keep_default_na=False)).items():
        rows.to_csv(TARGET / name, index=False, lineterminator="\n")
        print(f"{TARGET / name}: {len(rows)} rows")
