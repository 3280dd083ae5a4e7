"""Weka's ARFF, dense or sparse, and KEEL's variant of it."""

import re
from pathlib import Path

from usvm._files import limits
from usvm._files.errors import FileError
from usvm._files.spelling import spelling
from usvm._files.table import Table
from usvm._files.text import read_lines
from usvm._runtime.errors import counted, listed, quoted

_TOKEN = re.compile(r"""%.*|'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)"|([{}]|[^\s,{}%]+)""")
_GAPS, _OUTPUTS = ("?", "<null>"), ("@output", "@outputs")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def read_arff(path: Path, encoding: str | None) -> Table:
    """Read the attributes and the rows. Nominal and string attributes are declared as categories."""
    lines = [
        (number, _tokens(line))
        for number, line in enumerate(read_lines(path, whole=True, encoding=encoding), 1)
    ]
    start = next((number for number, tokens in lines if tokens and tokens[0].lower() == "@data"), 0)
    attributes = [
        tokens[1:] for _, tokens in lines[:start] if tokens[2:] and tokens[0].lower() == "@attribute"
    ]
    if not attributes:
        raise FileError(path, "cannot be read as ARFF: it needs @attribute lines, and then @data.")
    body = {number: tokens for number, tokens in lines[start:] if tokens}
    limits.check_size(path, 8 * len(attributes) * len(body))  # sparse rows are made dense
    nominal = {j: tokens[2:-1] for j, tokens in enumerate(attributes) if tokens[1] == "{" and tokens[3:]}
    zeros = {str(j): nominal[j][0] if j in nominal else "0" for j in range(len(attributes))}
    for number, cells in body.items():
        if cells[3:] and cells[-3] == "{" and cells[-1] == "}":
            if spelling(cells[-2]) != "1":
                raise FileError(
                    path, "has an instance weight, which is not read. Remove the weights.", f"line {number}"
                )
            del cells[-3:]
        if cells[0] == "{" and cells[-1] == "}" and len(cells) % 2 == 0:
            cells[:] = (zeros | dict(zip(cells[1:-1:2], cells[2::2], strict=True))).values()
        if len(cells) != len(attributes):
            problem = f"has {counted(len(cells), 'value')}, not {len(attributes)}."
            raise FileError(path, problem, f"line {number}")
    names, columns = [tokens[0] for tokens in attributes], list(zip(*body.values(), strict=True))
    table = Table(path, list(body), names, unit="line", literal=set(nominal))
    table.fill((j, ["" if cell in _GAPS else cell for cell in column]) for j, column in enumerate(columns))
    for j, column in enumerate(columns):
        if not attributes[j][1].lower().startswith(("numeric", "real", "integer", "date")):
            table.declared[j] = "category"
        if j in nominal and (strays := set(column) - {*_GAPS, *nominal[j]}):
            row = min(map(column.index, strays))
            raise table.error(row, f"{quoted(column[row])} is not a declared value of {quoted(names[j])}.")
    outputs = next(
        (tokens[1:] for _, tokens in lines[:start] if tokens[1:] and tokens[0].lower() in _OUTPUTS), []
    )
    if len(outputs) > 1:
        raise FileError(path, f"has several @outputs, {listed(outputs)}, and a row can have only one label.")
    table.declared |= {table.find(name): "label" for name in outputs}
    return table


def _tokens(line: str) -> list[str]:
    """Split a line at commas and spaces, removing quotation marks and any comment."""
    tokens = [found[found.lastindex] for found in _TOKEN.finditer(line) if found.lastindex]
    if "\\" not in line:
        return tokens
    return [re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token) for token in tokens]
