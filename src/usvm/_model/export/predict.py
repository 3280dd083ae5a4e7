"""Run the model in this folder.

It needs onnxruntime and numpy; tokenizers if the folder has a tokenizer.json; and pillow for images.

    python predict.py rows.csv      # in UTF-8, with a header, unless the model takes an array
    python predict.py "a text" ...  # or paths of images, if that is all the model takes

In Python, ``Model().predict([{"age": 63, "sex": "f"}])``; or a list of texts, images, or lists of numbers.
``Model().read("rows.csv")`` gives the rows of a file. What usvm might read otherwise is refused.
"""

import csv
import io
import json
import os
import re
import sys
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from usvm._features.terms import tfidf_entries  # an export has that module's source in place of this line

BATCH = 64
GAPS = {"", "na", "n/a", "nan", "null", "?", ".", "#n/a", "<na>", "\\n"}
TRUTH = {"true": 1, "yes": 1, "false": 0, "no": 0}
NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
DOUBTFUL = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"  # the mark may be a decimal mark or a thousands separator
ISO_DATE = r"\d{4}-\d\d(-\d\d([ T]\d\d:\d\d.*)?)?"
# Spreadsheets rewrite ISO dates in these formats.
SAVED_DAYS = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m.%d.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%d %b %Y"]
SAVED_DATES = [day + time for day in SAVED_DAYS for time in ("", " %H:%M", " %H:%M:%S")]
HEAD_ROWS = 200  # the rows that are searched for a file's header and decimal mark


class Model:
    def __init__(self, folder: str | Path = Path(__file__).parent) -> None:
        self.session = onnxruntime.InferenceSession(
            Path(folder, "model.onnx"), providers=["CPUExecutionProvider"]
        )
        about = json.loads(self.session.get_modelmeta().custom_metadata_map["usvm"])
        self.classes, self.columns = about["classes"], about["columns"]
        self.decimal, self.delimiter = about["decimal"], about["delimiter"]  # of the training file
        self.takes_gaps = about.get("gaps", True)
        self.names = [column["name"] for column in self.columns]
        self.kinds = [column["kind"] for column in self.columns]
        self.kinds = self.kinds or ["number"] * self.session.get_inputs()[0].shape[1]
        self.units = [about["units"].get(str(place), "") for place in range(len(self.kinds))]
        if any("tfidf" in column for column in self.columns):
            with np.load(Path(folder, "tfidf.npz")) as arrays:
                self.vocabularies = dict(arrays)
        if any("inputs" in column for column in self.columns):
            from tokenizers import Tokenizer

            tokenizer = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
            self.tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # from 1.0

    def predict(self, rows: Any) -> list[dict[str, Any]]:
        """For each row its "label" and, if the model has them, "probabilities" by class and a "score"."""
        if isinstance(rows, str | dict):
            raise ValueError("predict takes a list of rows.")
        rows = [self.values(self.cells(row), self.decimal, self.units) for row in rows]
        if not self.takes_gaps and rows and (gaps := np.argwhere(np.isnan(rows))).size:
            row, place = gaps[0]
            column = repr(self.names[place]) if self.names else f"column {place + 1}"
            raise ValueError(
                f"In row {row + 1}, {column} is empty, and the training data had no missing values."
            )
        names = [output.name for output in self.session.get_outputs()]
        answers: list[dict[str, Any]] = [{} for _ in rows]
        for batch in self.batches(rows):
            outputs = self.session.run(names, self.inputs([rows[place] for place in batch]))
            for name, output in zip(names, outputs, strict=True):
                for place, value in zip(batch, output.tolist(), strict=True):
                    is_by_class = name == "probabilities"
                    answers[place][name] = (
                        dict(zip(self.classes, value, strict=True)) if is_by_class else value
                    )
        return answers

    def read(self, path: str | Path) -> list[list[Any]]:
        """The rows of a CSV file with commas, semicolons or tabs, as `predict` takes them."""
        usual = ";" if self.decimal == "," and "text" not in self.kinds else ","
        wanted = list(map(plain, self.names))
        records, delimiter = records_in(Path(path), usual, wanted)
        while not self.takes_gaps and len(records) > 1 and not "".join(records[-1]).strip():
            records.pop()  # spreadsheets leave empty rows at the end
        decimal = self.decimal if delimiter == self.delimiter or len(records[0]) == 1 else None
        decimal = decimal or decimal_mark(records, delimiter)
        if self.names:
            header = list(map(plain, records.pop(0)))
            if unclear := [name for name in self.names if header.count(plain(name)) != 1]:
                raise ValueError(f"The header of {path} must name each of {unclear} once.")
            if not records:
                raise ValueError(f"{path} has no rows.")
            places = list(map(header.index, wanted))
            records = [[cells[place] for place in places] for cells in records]
        elif len(records[0]) > 3 and records[0] == list(map(str, range(len(records[0])))):
            raise ValueError(f"The first line of {path} looks like a header. Remove it.")
        rows = list(map(self.cells, records))
        units = [
            saved_form([row[place] for row in rows]) if unit == "ISO8601" else unit
            for place, unit in enumerate(self.units)
        ]
        rows = [self.values(row, decimal, units) for row in rows]
        for place in (place for place, kind in enumerate(self.kinds) if kind == "image"):
            for row in rows:
                row[place] = Path(path).parent / row[place]
        return rows

    def cells(self, row: Any) -> list[Any]:
        """Return a row's cells in order. A row is a dict by name, a list by position, or a single cell."""
        if isinstance(row, dict):
            row = {" ".join(str(name).split()): cell for name, cell in row.items()} | row
            if not self.names or not row.keys() >= set(self.names):
                raise ValueError(
                    f"A row has the columns {list(row)}, but needs {self.names or 'to be a list'}."
                )
            return [  # only in a list is a bare float taken as a date's seconds, or as a percentage
                text(row[name]).replace(".", self.decimal or ".")
                if unit and isinstance(row[name], float | np.floating)
                else row[name]
                for name, unit in zip(self.names, self.units, strict=True)
            ]
        cells = list(row) if isinstance(row, list | tuple | np.ndarray) else [row]
        if len(cells) != len(self.kinds):
            raise ValueError(f"A row has {len(cells)} cells, but needs {len(self.kinds)}.")
        return cells

    def values(self, cells: list[Any], decimal: str | None, units: list[str]) -> list[Any]:
        values: list[Any] = []
        for cell, kind, unit in zip(cells, self.kinds, units, strict=True):
            if kind == "number":
                values.append(number(cell, unit, decimal))
            elif kind == "category":
                values.append(category(cell, decimal))
            elif kind == "text":  # half an emoji has no UTF-8 form
                values.append(text(cell).encode(errors="replace").decode().strip())
            else:
                values.append(cell)
        return values

    def batches(self, rows: list[list[Any]]) -> list[list[int]]:
        """Split the row indices into batches. Texts of similar length go together, to reduce padding."""
        texts = [place for place, kind in enumerate(self.kinds) if kind == "text"]
        sizes = [[(len(row[place]) // 32).bit_length() for place in texts] for row in rows]
        order = sorted(range(len(rows)), key=sizes.__getitem__)
        groups = [list(group) for _, group in groupby(order, sizes.__getitem__)]
        return [group[start : start + BATCH] for group in groups for start in range(0, len(group), BATCH)]

    def inputs(self, rows: list[list[Any]]) -> dict[str, Any]:
        if not self.columns:
            return {"X": np.array(rows)}
        inputs: dict[str, Any] = {}
        for column, cells in zip(self.columns, zip(*rows, strict=True), strict=True):
            if column["kind"] == "text":
                if "inputs" in column:
                    inputs |= self.tokens([column["prompt"] + cell for cell in cells], column)
                if "tfidf" in column:
                    inputs |= self.terms(list(cells), column)
            elif column["kind"] == "image":
                inputs[column["prefix"] + "pixel_values"] = np.array([pixels(cell, column) for cell in cells])
            else:
                inputs[column["name"]] = np.array(cells, float if column["kind"] == "number" else object)[
                    :, None
                ]
        return inputs

    def tokens(self, texts: list[str], column: dict[str, Any]) -> dict[str, Any]:
        encoded = self.tokenizer.encode_batch(texts)
        fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
        return {
            column["prefix"] + name: np.array(
                [getattr(tokens, fields[name]) for tokens in encoded], dtype=np.int64
            )
            for name in column["inputs"]
        }

    def terms(self, texts: list[str], column: dict[str, Any]) -> dict[str, Any]:
        """The entries of each text's row of TF-IDF, padded with zeros."""
        vocabularies = {
            kind: (self.vocabularies[terms], self.vocabularies[idf])
            for kind, (terms, idf) in column["tfidf"].items()
        }
        sizes, columns, values = tfidf_entries(texts, vocabularies)
        is_entry = np.arange(sizes.max()) < sizes[:, None]
        padded_columns, padded_values = np.zeros(is_entry.shape, np.int64), np.zeros(is_entry.shape)
        padded_columns[is_entry], padded_values[is_entry] = columns, values
        return {
            column["prefix"] + "tfidf_columns": padded_columns,
            column["prefix"] + "tfidf_values": padded_values,
        }


def is_csv(path: str) -> bool:
    return path.lower().endswith(".csv")


def plain(name: str) -> str:
    return " ".join(name.casefold().split())


def title_height(lines: list[str], names: list[str]) -> int:
    """Return the number of title lines above the header. A file of one column is assumed to have none."""
    for height, line in enumerate(lines):
        cells = [plain(cell.strip('" ')) for cell in re.split("[\t;,]", line)]
        if set(names) <= set(cells) and (len(cells) > 1 or not height):
            return height
    return 0


def records_in(path: Path, usual: str, names: list[str]) -> tuple[list[list[str]], str]:
    """Return a file's rows below any title, all of one length, and its delimiter (`usual` for one column)."""
    try:
        lines = path.read_text("utf-8-sig").rstrip("\n").split("\n", HEAD_ROWS)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not in UTF-8. Save it as CSV UTF-8.") from None
    start = title_height(lines[:HEAD_ROWS], names)
    content = "\n".join(lines[start:])
    first_line = re.sub('"[^"]*"', "", lines[start])
    delimiter = next((mark for mark in "\t;," if mark in first_line), usual)
    csv.field_size_limit(max(len(content), csv.field_size_limit()))
    reader = csv.reader(io.StringIO(content), delimiter=delimiter, skipinitialspace=True, strict=True)
    records: list[list[str]] = []
    try:
        for cells in reader:
            width = len(records[0] if records else cells)
            if width > 1 and len(cells) < 2 and not "".join(cells).strip():
                continue  # only in a file of one column is a blank line a row
            records.append(cells or [""])
            if len(records[-1]) != width:
                raise csv.Error(f"it has {len(cells)} cells, but the first line has {width}")
            if delimiter == "\t" and "\n" in "".join(cells):  # between tabs, quotation marks may be text
                raise csv.Error("a quotation spans several lines. Save the file with commas")
    except csv.Error as error:
        raise ValueError(f"{path}, line {start + reader.line_num}: {error}.") from None
    if not records:
        raise ValueError(f"{path} has no rows.")
    return records, delimiter


def decimal_mark(records: list[list[str]], delimiter: str) -> str | None:
    """Detect the decimal mark from the unambiguous cells: 1,5 is one, but 1,500 is not."""
    marks, doubtful = set(), []
    for cell in (cell.strip(" \t\xa0%$€£¥₹") for cells in records[:HEAD_ROWS] for cell in cells):
        found = re.fullmatch(r"[-+−]?[0-9.,' \xa0]*([.,])[0-9]+([eE][-+]?[0-9]+)?", cell)
        if re.fullmatch(DOUBTFUL, cell):
            doubtful.append(cell)
        elif found and cell.count(found[1]) == 1:
            marks.add(found[1])
    if len(marks) > 1 or (delimiter != "," and doubtful and not marks):
        raise ValueError(
            "The file's decimal mark is unclear. Save it with commas between cells, and with decimal points."
        )
    return marks.pop() if marks else None


def text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    return "" if str(cell) in ("None", "nan", "NaT", "<NA>") else str(cell).removesuffix(".0")


def category(cell: Any, decimal: str | None) -> str:
    """Normalise a category: drop an apostrophe that escapes a formula, and give a number a decimal point."""
    word = re.sub("^'(?=[-+=@])", "", text(cell).strip())
    pointed = word.replace(decimal or ".", ".")
    return pointed if re.fullmatch(NUMBER, pointed.replace("−", "-")) else word


def number(cell: Any, unit: str, decimal: str | None) -> float:
    """Parse a number, or a date as seconds since 1970. `unit` is a symbol such as $, or a date format."""
    if isinstance(cell, float | np.floating):
        return float(cell)
    word = text(cell).strip()
    if word.lower() in GAPS:
        return np.nan
    if len(unit) > 1:
        return seconds(word, unit)
    if word.lower() in TRUTH and not unit:
        return float(TRUTH[word.lower()])
    bare = word.replace("−", "-")
    if unit:
        bare = re.sub(r"^\((.*)\)$", r"-\1", "".join(bare.removeprefix("'").replace(unit, "").split()))
        bare = "0" if bare == "-" and unit in word else bare
        decimal = decimal or ("." if unit in "$£" else None)
    thousands = r"[.'\s]" if decimal == "," else r"[,'\s]"
    if decimal and re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({thousands}\d{{3}})+([{decimal}]\d*)?", bare):
        bare = re.sub(thousands, "", bare)
    if decimal == ",":
        bare = bare.translate(str.maketrans(".,", ",."))
    if not re.fullmatch(NUMBER, bare) or (unit == "€" and not decimal and re.fullmatch(DOUBTFUL, bare)):
        raise ValueError(f"{cell!r} is not a number, or its decimal mark is unclear.")
    if unit == "%" and unit not in word and 0 < abs(float(bare)) <= 1:
        raise ValueError(
            f"{cell!r} may be a share or a percentage. Write it with its % sign, as in training."
        )
    return float(bare)


def saved_form(cells: list[str]) -> str:
    """Return the format in SAVED_DATES that fits all these dates if exactly one does, or else "ISO8601"."""
    words = {cell.strip() for cell in cells if cell.strip().lower() not in GAPS}
    fitting = []
    for form in SAVED_DATES:
        with suppress(ValueError):
            for word in words:
                datetime.strptime(word, form)
            fitting.append(form)
    return fitting[0] if len(fitting) == 1 else "ISO8601"


def seconds(word: str, form: str) -> float:
    """Parse a date in ISO or the training format, as seconds since 1970. The default time zone is UTC."""
    if re.fullmatch(ISO_DATE, word):
        with suppress(ValueError):
            date = datetime.fromisoformat(word if len(word) > len("2024-12") else f"{word}-01")
            return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    form, _, first_year = form.partition(" from ")  # starts the 100 years that a two-digit year is in
    for zone in "UTC", "GMT":  # strptime would take the name of the local zone too, and ignore it
        with suppress(ValueError):
            date = datetime.strptime(word, form.replace("%Z", zone))
            if first_year and date.year >= int(first_year) + 100:
                date = date.replace(year=date.year - 100)
            return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    raise ValueError(f"{word!r} is not a date such as 2024-12-31, or in the format used in training.")


def pixels(source: Any, steps: dict[str, Any]) -> Any:
    """Return the preprocessed pixels of an image, given as a path, an open file or a Pillow image."""
    from PIL import Image, ImageOps

    if not isinstance(image := source, Image.Image):
        image = Image.open(source if hasattr(source, "read") else io.BytesIO(Path(source).read_bytes()))
        image.draft(None, (steps["decoded"], steps["decoded"]))
    image = ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":  # more than 8 bits, which Pillow would clip
        values = np.asarray(image, dtype=float)
        low, high = steps["real" if image.mode == "F" else "whole"] or (0, 1 if values.max() < 1.001 else 255)
        image = Image.fromarray(
            np.rint(((values - low) * (255 / (high - low))).clip(0, 255)).astype(np.uint8)
        )
    if image.has_transparency_data:
        image = Image.alpha_composite(
            Image.new("RGBA", image.size, steps["background"]), image.convert("RGBA")
        )
    if isinstance(size := steps["size"], int):  # of the shorter side
        size = [int(size * side / min(image.size)) for side in image.size]
    image = image.convert("RGB").resize(size, steps["resample"]).convert("L" if steps["grey"] else "RGB")
    width, height = steps["crop"] or size
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    values = np.atleast_3d(np.asarray(image.crop((left, top, left + width, top + height))))
    return ((values - steps["mean"]) / steps["deviation"]).transpose(2, 0, 1).astype(np.float32)


def rows_in(arguments: list[str], model: Model) -> list[Any]:
    """The rows of the file that is named, or else the arguments themselves."""
    first = arguments[0]
    is_file = os.path.isfile(first) and bool(Path(first).suffix)
    is_text = model.kinds == ["text"] and not is_file and not (is_csv(first) and len(first.split()) == 1)
    if is_text or (model.kinds != ["text"] and not is_csv(first)):
        return arguments
    if len(arguments) > 1 or not is_csv(first):
        raise ValueError("This script reads a single .csv file, and no other type of file.")
    return model.read(first)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    model = Model()
    try:
        answers = model.predict(rows_in(sys.argv[1:], model))
    except (ValueError, OSError) as error:
        sys.exit(f"Error: {error}")
    for answer in answers:
        print(json.dumps(answer))
