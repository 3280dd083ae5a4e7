"""The spellings that usvm accepts for a category, as a regular expression in RE2's syntax.

ONNX cannot normalise Unicode, and its own lower-casing needs a locale that many machines lack.
"""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from itertools import pairwise

from usvm._features.parser import Parser
from usvm._files.spelling import TRUTH, is_number, respellings, word

_SPACE = r"[\s\pZ]"
_LONGEST_RUN = 8  # caps a run of overlapping pieces, since each character doubles its alternatives


def patterns_for(known: list[str], parser: Parser) -> list[str]:
    """Return one pattern for each of the `known` categories."""
    if parser.exact:
        return list(map(_literal, known))
    stand_for = respellings([*TRUTH, "1", "0"], known)
    patterns, point = [], f"[.{parser.decimal or ''}]"
    for category in known:
        ways = [category, *(new for new, old in stand_for.items() if old == category)]
        either = "|".join(
            _as_number(way, known, point) if is_number(way) else _as_word(way, parser.match_case)
            for way in ways
        )
        patterns.append(f"{_SPACE}*(?:{either}){_SPACE}*")
    return patterns


def _as_number(text: str, known: list[str], point: str) -> str:
    """Match a number with any leading and trailing zeros, unless another category has the same value."""
    parts = re.fullmatch(r"(-?)0*(\d*)(?:\.(\d*?)0*)?", text)
    if parts is None or sum(float(other) == float(text) for other in known if is_number(other)) > 1:
        is_whole = text.isdigit() and text == str(int(text))
        zeros = f"(?:{point}0*)?" if is_whole else ""
        return point.join(map(_literal, text.split("."))) + zeros
    sign, whole, fraction = parts.groups("")
    start = ("[-−]" if sign else r"\+?") + (f"0*{whole}" if whole or fraction else "0+")
    return start + (f"{point}{fraction}0*" if fraction else f"(?:{point}0*)?")


def _as_word(text: str, match_case: bool) -> str:
    """Match a word in any Unicode form, with any run of spaces, and in any case unless `match_case`."""
    forms = _forms(match_case)

    def ways(run: str) -> str:
        """Return a pattern with an alternative for each way to cut the run into pieces."""
        starts = [run[:size] for size in range(1, len(run) + 1) if size == 1 or run[:size] in forms]
        return (
            "(?:" + "|".join(any_form(start) + ways(run[len(start) :]) for start in starts) + ")"
            if run
            else ""
        )

    def any_form(piece: str) -> str:
        return (
            f"{_SPACE}+"
            if piece == " "
            else f"(?:{'|'.join(map(_literal, sorted({piece, *forms.get(piece, ())})))})"
        )

    cuts = [0]
    for at in range(1, len(text) + 1):  # cut wherever no piece (such as "ss" for "ß") would be split
        spans = (
            text[start:end] for start in range(max(at - 2, 0), at) for end in range(at + 1, len(text) + 1)[:2]
        )
        if not any(span in forms for span in spans) or at - cuts[-1] == _LONGEST_RUN:
            cuts.append(at)
    return "".join(ways(text[start:end]) for start, end in pairwise(cuts))


@cache
def _forms(match_case: bool) -> dict[str, set[str]]:
    """Map each normalised piece of a word to the characters that normalise to it, composed and decomposed."""
    forms = defaultdict[str, set[str]](set)
    for character in filter(str.isprintable, map(chr, range(2**16))):
        if (reduced := word(character, match_case)) != character or unicodedata.decomposition(character):
            forms[reduced] |= {character, unicodedata.normalize("NFD", character)}
    return dict(forms)


def _literal(text: str) -> str:
    return "".join(character if character.isalnum() else rf"\x{{{ord(character):x}}}" for character in text)
