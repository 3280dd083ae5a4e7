"""How much of a text a pretrained encoder reads. It is told from the encoder's files, without PyTorch."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

_LIMITS = {
    "sentence_bert_config.json": "max_seq_length",
    "tokenizer_config.json": "model_max_length",
    "config.json": "max_position_embeddings",
}


def count_cut(folder: Path, texts: list[str]) -> tuple[int, int]:
    """The number of texts that have more tokens than are read, and that limit."""
    tokenizer, limit = _tokenizer(folder)
    long = [text for text in texts if len(text) > limit // 4] if tokenizer else []
    return sum(len(one.ids) > limit for one in tokenizer.encode_batch(long)) if long else 0, limit


@lru_cache(maxsize=4)
def _tokenizer(folder: Path) -> tuple[Any, int]:
    files = {name: json.loads((folder / name).read_bytes()) for name in _LIMITS if (folder / name).is_file()}
    limits = [int(about[_LIMITS[name]]) for name, about in files.items() if about.get(_LIMITS[name])]
    if not limits or not (folder / "tokenizer.json").is_file():
        return None, 0
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer, limits[0] if "max_seq_length" in files.get("sentence_bert_config.json", ()) else min(
        limits
    )
