"""Identifying a pretrained encoder, checking that it has not changed, and caching each item's vector."""

import os
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from platformdirs import user_cache_path

from usvm._features import hub, minilm
from usvm._features.media import MEDIA, Medium
from usvm._features.networks import Network
from usvm._runtime import progress
from usvm._runtime.checks import require, require_floats
from usvm._runtime.errors import InputError, counted, warn
from usvm._runtime.types import Array

_MOST_IN_MEMORY = 100_000
_WANTS_PREFIX = re.compile(r"(?i)\be5-(small|base|large)(?!.*instruct)")  # their files omit the prefix
_TOLERANCE = 5e-3  # distance between unit vectors: above hardware rounding differences, below any retraining


def cache_folder() -> Path:
    return Path(os.environ.get("USVM_CACHE") or user_cache_path("usvm", appauthor=False))


class VectorCache:
    """A SQLite file shared by processes, behind an in-memory cache. If the file fails, memory is used."""

    def __init__(self, path: Path) -> None:
        self._path: Path | None = path
        self._memory: dict[bytes, Array] = {}

    def get(self, keys: Iterable[bytes]) -> dict[bytes, Array]:
        """The vectors of those keys that have one."""
        found, absent = {}, []
        for key in keys:
            if key in self._memory:
                found[key] = self._memory[key]
            else:
                absent.append(key)
        if absent and self._path is not None:
            with self._using(self._path), closing(_connect(self._path)) as database:
                found |= self._remember(dict(_read(database, absent)))
        return found

    def put(self, vectors: dict[bytes, Array]) -> None:
        self._remember(vectors)
        if self._path is not None:
            with self._using(self._path), closing(_connect(self._path)) as database, database:
                rows = ((key, vector.astype("<f4").tobytes()) for key, vector in vectors.items())
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    def _remember(self, vectors: dict[bytes, Array]) -> dict[bytes, Array]:
        if len(self._memory) > _MOST_IN_MEMORY and self._path is not None:
            self._memory.clear()
        self._memory |= vectors
        return vectors

    @contextmanager
    def _using(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self._path = None
            advice = "Delete it, or set USVM_CACHE to another folder."
            warn(
                UserWarning(f"Vectors are not cached for later runs: {path} is unusable ({error}). {advice}")
            )


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    database = sqlite3.connect(path, timeout=60)
    database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
    return database


def _read(database: sqlite3.Connection, keys: list[bytes]) -> Iterator[tuple[bytes, Array]]:
    database.execute("BEGIN")  # one lock for all the keys
    for key in keys:
        for (content,) in database.execute("SELECT vector FROM vectors WHERE key = ?", (key,)):
            vector = np.frombuffer(content, "<f4", len(content) // 4)
            if abs(np.linalg.norm(vector.astype(np.float64)) - 1) < 1e-5:  # else it is damaged
                yield key, vector


class CachedNetwork:
    """A network with a vector cache, loaded only when an item is not cached. No folder means MiniLM."""

    def __init__(self, medium: Medium, folder: Path | None, cache: Path) -> None:
        self.folder = folder
        self._medium = medium
        self._cache = VectorCache(cache)
        self._lock = threading.Lock()

    @cached_property
    def loaded(self) -> Network:
        return minilm.MiniLM() if self.folder is None else self._medium.load(self.folder)

    def vectors(self, items: list[Any], vetting: bool = False) -> Array:
        """Return the items' vectors. With `vetting`, refuse an unusable network before caching any."""
        medium = self._medium
        keys = list(map(medium.digest, items))
        distinct = dict(zip(keys, items, strict=True))
        with self._lock:
            found = self._cache.get(distinct)
            new = [key for key in distinct if key not in found]
            if new and vetting and (fault := getattr(self.loaded, "fault", None)):
                raise InputError(f"The encoder in {self.folder} cannot be used: {fault}. Choose another.")
            if medium.length is not None:
                lengths = {key: medium.length(distinct[key]) for key in new}
                new.sort(key=lengths.__getitem__)
            for batch in progress.batches(new, medium.batch, f"Encoding {medium.kind}s"):
                made = dict(zip(batch, self._run([distinct[key] for key in batch]), strict=True))
                self._cache.put(made)
                found |= made
        return np.array([found[key] for key in keys], dtype=np.float64)

    def _run(self, items: list[Any]) -> Array:
        vectors = self.loaded(items)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not np.isfinite(lengths).all():
            raise InputError(f"The encoder in {self.folder} gives vectors that are not finite.")
        return np.asarray(vectors / np.where(lengths > 0, lengths, 1), dtype=np.float32)


_shared_network = lru_cache(maxsize=4)(CachedNetwork)  # among all clones


def _open(medium: Medium, folder: Path | None) -> CachedNetwork:
    fingerprint = minilm.fingerprint() if folder is None else hub.fingerprint(folder)
    return _shared_network(medium, folder, cache_folder() / f"{medium.kind}-{fingerprint}.sqlite")


@dataclass(eq=False)
class Pretrained:
    """The encoder that a model was trained with."""

    kind: str  # "text" or "image"
    name: str  # on Hugging Face, or the folder as it was given
    revision: str | None  # on Hugging Face
    folder: str | None  # or else the folder's absolute path
    probe: Array  # the vectors of the medium's probes
    prefix: str = ""  # the text that the model expects before each input

    @classmethod
    def find(cls, kind: str, model: str) -> Self:
        medium = MEDIA[kind]
        name = medium.default if model == "pretrained" else model
        local = model != "pretrained" and os.path.isdir(name)
        if (kind, name) == ("text", minilm.NAME) and not local:
            return cls(kind, name, minilm.REVISION, None, _open(medium, None).vectors(medium.probes()))
        folder = Path(name).resolve() if local else hub.snapshot(name, None)
        probe = _open(medium, folder).vectors(medium.probes(), vetting=True)
        prefix = "query: " if medium.kind == "text" and _WANTS_PREFIX.search(Path(name).name) else ""
        revision, path = (None, str(folder)) if local else (folder.name, None)
        return cls(kind, name, revision, path, probe, prefix)

    @property
    def medium(self) -> Medium:
        return MEDIA[self.kind]

    @property
    def width(self) -> int:
        return int(self.probe.shape[1])

    @property
    def loaded(self) -> Any:
        """The network itself: a `MiniLM`, a `TextNetwork` or an `ImageNetwork`."""
        return self._network.loaded

    def encode(self, items: list[Any]) -> Array:
        return self._network.vectors([self.prefix + text for text in items] if self.prefix else items)

    def describe(self) -> list[str]:
        return [f"Encoded the {self.medium.kind}s with {self.name}, as {self.width:,} features."]

    def describe_unread(self, texts: list[str]) -> list[str]:
        """Return a sentence for each reason why the encoder cannot read some of these texts in full."""
        if (folder := self._network.folder) is None:
            folder, limit = minilm.fetch(), minilm.LIMIT
        else:
            limit = hub.token_limit(folder)
        unread = hub.count_unread(folder, limit, [self.prefix + text for text in texts])
        problems = [
            (
                unread.cut,
                f"longer than the {limit:,} tokens that the encoder reads",
            ),
            (unread.unknown, "mostly in characters that the encoder does not know"),
        ]
        return [
            f"{count:,} of {counted(len(texts), 'text')} {'is' if count == 1 else 'are'} {problem}. "
            "TF-IDF reads any text in full."
            for count, problem in problems
            if count
        ]

    def check(self) -> None:
        require((self.revision is None) != (self.folder is None), "revision")
        require_floats(self.probe, "probe", len(self.medium.probes()), self.width)

    @cached_property
    def _network(self) -> CachedNetwork:
        for folder in self._folders():
            network = _open(self.medium, folder)
            probe = network.vectors(self.medium.probes())
            if (
                probe.shape == self.probe.shape
                and np.linalg.norm(probe - self.probe, axis=1).max() <= _TOLERANCE
            ):
                return network
        raise InputError(
            f"The encoder {self.name!r} gives different vectors than it did in training. Restore the "
            "encoder and the library versions used in training, or train again."
        )

    def _folders(self) -> Iterator[Path | None]:
        """Yield the folders where the encoder may be, cheapest first. None stands for MiniLM's graph."""
        if self.folder is not None:
            yield self._local_folder(self.folder)
            return
        if (self.kind, self.name) == ("text", minilm.NAME):
            yield None  # also for a model that was trained with the same weights in PyTorch
        if self.revision != minilm.REVISION:
            for whole in (False, True):  # training may have used a partial download of the encoder
                yield hub.snapshot(self.name, self.revision, whole)

    def _local_folder(self, path: str) -> Path:
        for folder in path, self.name:  # a relative name survives the move of a whole project
            if os.path.isdir(folder):
                return Path(folder).resolve()
        raise InputError(
            f"The model needs its encoder's folder, {self.folder!r}. Put it back, or train again."
        )

    def __getstate__(self) -> dict[str, Any]:
        """Leave the network out of a pickle, so that another process finds and checks it for itself."""
        return {name: value for name, value in vars(self).items() if name != "_network"}
