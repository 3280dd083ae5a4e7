"""Paragraphs and tables in Markdown."""

import textwrap


def paragraph(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 110, break_long_words=False, break_on_hyphens=False)


def table(rows: list[list[str]]) -> str:
    """The first row holds the headings."""
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])
