"""The time of pretrained encoding beside its library called directly."""

import os
import tempfile
import time
from pathlib import Path
from unittest import mock

from PIL import Image

from benchmarks.common import duration, heading, row
from benchmarks.encoders import draw_requests, write_photographs
from usvm.encoders import ImageEncoder, TextEncoder


def texts_directly():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode


def images_directly():
    import torch
    from transformers import AutoModel, BitImageProcessorPil

    name = "facebook/dinov2-small"
    processor, model = BitImageProcessorPil.from_pretrained(name), AutoModel.from_pretrained(name)

    @torch.inference_mode()
    def encode(paths):
        for start in range(0, len(paths), 16):
            images = [Image.open(path).convert("RGB") for path in paths[start : start + 16]]
            model(**processor(images, return_tensors="pt"))

    return encode


def race(encoder, directly, items, folder, runs):
    """Seconds for each side, with both networks loaded. Each run has items that the cache has not seen."""
    with mock.patch.dict(os.environ, USVM_CACHE=str(folder / "cache")):
        encoder.fit(items)
        directly(items[:16])
        seconds = [0.0, 0.0]
        for part in range(runs):
            for side, encode in enumerate([encoder.transform, directly]):
                start = time.perf_counter()
                encode(items[part::runs])
                seconds[side] += time.perf_counter() - start
    return seconds


def run(options):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        texts = list(draw_requests("clinc150", 0)[1].text.unique()[:3000])
        photographs = write_photographs("cifar10", 0, folder)[0][1][:96]
        heading("work", "usvm", "the library", "times as fast")
        for name, encoder, directly, items in (
            ("3,000 requests", TextEncoder, texts_directly, texts),
            ("96 photographs", ImageEncoder, images_directly, photographs),
        ):
            ours, theirs = race(encoder("pretrained"), directly(), items, folder, options.runs)
            row(name, duration(ours), duration(theirs), f"{theirs / ours:.2f}")
