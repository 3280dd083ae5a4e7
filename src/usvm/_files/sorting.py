"""Copying a folder's files into a subfolder for each answer. No file is moved, replaced or deleted."""

import filecmp
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from usvm._files.atomic import make_folder, writing
from usvm._files.errors import FileError
from usvm._files.spelling import word
from usvm._runtime.errors import counted
from usvm._runtime.types import Array

_BYTES = 200  # the maximum length of a subfolder's name
# The parts of a name that some operating system forbids, or that would hide a folder.
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$|(?i:^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)))')


class SortedFiles:
    def __init__(self, folder: Path, source: Path, answers: Sequence[Any]) -> None:
        """Prepare to copy files from the folder `source` into subfolders of `folder`."""
        if not source.is_dir():
            raise FileError(
                folder,
                "is a folder, but the output can be a folder only if the input is a folder of files. Name "
                "an output file.",
            )
        if folder.resolve().is_relative_to(source.resolve()) or source.resolve().is_relative_to(
            folder.resolve()
        ):
            raise FileError(
                folder,
                f"must not be inside {source} or contain it, or the copies would mix with the original "
                "files.",
            )
        make_folder(folder)
        self._folder, self._source, self._names = folder, source, _folder_names(answers)
        self._earlier = [path for path in folder.iterdir() if path.is_dir()]
        self._n_copied = self._n_there = 0

    def copy(self, files: Array, answers: Array) -> None:
        """Copy each file, unless any subfolder already has it: someone may have moved it there by hand."""
        for name, answer in zip(files.tolist(), answers.tolist(), strict=True):
            with writing(self._folder):
                if any(self._has_copy(subfolder / name, name) for subfolder in self._earlier):
                    self._n_there += 1
                else:
                    self._copy(name, self._folder / self._names[answer] / name)
                    self._n_copied += 1

    def summary(self) -> str:
        there = (
            f" Skipped {counted(self._n_there, 'file')} that the folder already had." if self._n_there else ""
        )
        return (
            f"Copied {counted(self._n_copied, 'file')} into {self._folder}, sorted by predicted label.{there}"
        )

    def _has_copy(self, target: Path, name: str) -> bool:
        taken = takewhile(Path.exists, _numbered(target))
        return any(filecmp.cmp(self._source / name, path, shallow=False) for path in taken)

    def _copy(self, name: str, target: Path) -> None:
        if not target.parent.resolve().is_relative_to(self._folder.resolve()):
            raise FileError(target.parent, f"is a link that leads out of {self._folder}.")
        target.parent.mkdir(parents=True, exist_ok=True)
        target = next(path for path in _numbered(target) if not os.path.lexists(path))
        with (self._source / name).open("rb") as original, target.open("xb") as copy:
            try:
                shutil.copyfileobj(original, copy)
            except BaseException:  # a partial copy would look complete
                target.unlink()
                raise
        shutil.copystat(self._source / name, target)


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_stem(f"{path.stem} ({number})") for number in count(2))


def _folder_names(answers: Sequence[Any]) -> dict[Any, str]:
    """Return a safe subfolder name for each answer. No two names differ only in case."""
    names: dict[Any, str] = {}
    for answer in answers:
        name = _UNSAFE.sub("_", str(answer).encode()[:_BYTES].decode(errors="ignore")) or "_"
        while word(name) in map(word, names.values()):
            name += "_"
        names[answer] = name
    return names
