"""Showing user-supplied names literally, in a terminal or a figure."""

import re
import textwrap
from contextlib import suppress
from functools import cache
from typing import Any

# Matches the warning that Matplotlib gives for each character that it cannot draw.
MISSING_GLYPHS = "Glyph .* missing from|Matplotlib currently does not support"


def printable(text: str) -> str:
    """Replace the characters that would control a terminal or break an SVG file."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\N{REPLACEMENT CHARACTER}", text)


def literal(name: str, width: int, suffix: str = "") -> dict[str, Any]:
    """Return the Matplotlib text properties that show `name` literally, on at most two lines."""
    lines = textwrap.wrap(printable(name), width)
    text = "\n".join(lines[:2]) + ("…" if len(lines) > 2 else "") + suffix
    families, _ = _fonts(text)
    return {"text": text, "parse_math": False, "usetex": False, "fontfamily": families}


def undrawable(text: str) -> str:
    """The characters that no installed font has."""
    _, missing = _fonts(text)
    return "".join(sorted(missing))


def _fonts(text: str) -> tuple[list[str], set[str]]:
    """Return the font families that `text` needs, the default first, and the characters that no font has."""
    from matplotlib import font_manager, rcParams

    def lacking(characters: set[str], path: str) -> set[str]:
        font = font_manager.get_font(path)
        return {character for character in characters if not font.get_char_index(ord(character))}

    families = list(rcParams["font.family"])
    missing = lacking(set(text) - {"\n"}, font_manager.findfont(font_manager.FontProperties()))
    for name, path in _installed() if missing else ():
        left = lacking(missing, path)
        if left != missing:
            families.append(name)
            missing = left
        if not missing:
            break
    return families, missing


@cache
def _installed() -> list[tuple[str, str]]:
    """Each font's name and file, plain ones first."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    # Matplotlib lists the fonts once, when it first runs, and so misses those installed later.
    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError):  # a font that it cannot read
            fontManager.addfont(path)
    fonts = sorted(
        fontManager.ttflist, key=lambda font: (font.weight != 400, "Sans" not in font.name, font.name)
    )
    # The Last Resort font claims every character, but draws each as a box.
    return [(font.name, font.fname) for font in fonts if not font.name.startswith("Last Resort")]
