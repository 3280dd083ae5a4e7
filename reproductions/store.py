"""Saved progress: the result of each finished job, in a file of its own."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from sklearn.utils import Bunch


class Job(Protocol):
    @property
    def key(self) -> str: ...

    def measure(self) -> Bunch: ...


@dataclass(frozen=True)
class Store:
    folder: Path

    def get(self, job: Job) -> Bunch | None:
        path = self._path(job)
        return Bunch(**json.loads(path.read_text())) if path.exists() else None

    def complete(self, job: Job) -> None:
        text = json.dumps(job.measure())
        self.folder.mkdir(parents=True, exist_ok=True)
        unfinished = self._path(job).with_suffix(".part")
        unfinished.write_text(text)
        unfinished.replace(self._path(job))

    def forget(self, job: Job) -> None:
        self._path(job).unlink(missing_ok=True)

    def _path(self, job: Job) -> Path:
        return self.folder / f"{job.key}.json"
