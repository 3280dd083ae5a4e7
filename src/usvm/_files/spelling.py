"""Interpreting a cell: as a number, a missing value, or a word in its canonical spelling."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
# Anything meant as a quantity. A column of these is converted or refused, never treated as categories.
NUMBER_LIKE = r"(?i)^[-+−($€£ ]*(?:[.,]?[0-9][0-9.,'’ \xa0]*(?:e[-+]?[0-9]+)?|inf|infinity)[-)%$€£ \xa0]*$"
WITH_UNIT = r"^[-+]?(?:[0-9.,]*[0-9][ \xa0]|[0-9]+[.,][0-9]+)[a-zµμ°][a-z/²³]{0,5}$"
MISSING = frozenset({"", "na", "n/a", "nan", "null", "?", ".", "#n/a", "<na>", "\\n"})
UNIT_MARKS = "%$€£¥₹"
TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
LABEL_NAMES = ("label", "labels", "class", "target", "y", "outcome", "diagnosis")
TEXT_NAME = re.compile(r"(?i)(.*[ _.-])?(text|message|sentence|review|comment|title|headline|description)s?")

is_number = re.compile(NUMBER).fullmatch


def has_unlabelled_mark(labels: Collection[str], fewest_classes: int = 2) -> bool:
    """Whether the labels are -1 and otherwise only words. Then -1 means unlabelled, as in scikit-learn."""
    others = set(labels) - {"-1"}
    return "-1" in labels and len(others) >= fewest_classes and not any(map(is_number, others))


def word(text: str, match_case: bool = False) -> str:
    """Normalise a name's case, spacing and Unicode form, and drop an apostrophe that escapes a formula."""
    text = text[1:] if text[:2] in ("'-", "'+", "'=", "'@") else text
    text = unicodedata.normalize("NFC" if match_case else "NFKC", text)
    return " ".join((text if match_case else text.casefold()).split())


def encodable(text: str) -> str:
    """Replace each lone surrogate, such as half an emoji, with "?", since UTF-8 cannot encode it."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def spelling(value: object, decimal: str | None = None, match_case: bool = False) -> str:
    """Return a label's or category's canonical spelling: 1, +1 and 1.0 give "1"; 01 and 1.10 are codes."""
    text = word(str(value), match_case)
    number = text.replace("−", "-").replace(decimal or ".", ".")
    if not is_number(number) or re.match(r"[+-]?0[0-9]", number):
        return text
    if re.search("[eE][+-]", number):
        return repr(float(number) + 0.0).removesuffix(".0")
    return re.sub(r"^\+|^-(?=0\.?0*$)|\.0*$", "", number)


def respellings(found: Collection[str], known: Collection[str]) -> dict[str, str]:
    """Map each new spelling to the only known one of the same value, such as 1 to true, or 7 to 007."""

    def value(text: str) -> object:
        return float(text) if is_number(text) else TRUTH.get(text.lower(), text)

    new = set(found).difference(known)
    if not new or not known:
        return {}
    counts = Counter(map(value, known))
    only = {value(text): text for text in known if counts[value(text)] == 1}
    return {text: only[value(text)] for text in sorted(new) if value(text) in only}


def meant(typed: str, known: Collection[str], match_case: bool) -> str | None:
    """Return the known spelling that a label in a flag stands for."""
    label = spelling(typed, None, match_case)
    return label if label in known else respellings([label], known).get(label)
