"""How soon a shipped model answers, beside the bare encoder and `usvm.load`. docs/performance.md explains."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.common import duration, heading, row, shared
from usvm._features.minilm import MiniLM

ROUTERS = {"15 intents × 20 requests": (15, 20), "150 intents × 10 requests": (150, 10)}
# Each sets `answer`, a function of one text. The first argument is a folder.
WAYS = {
    "the bare encoder in ONNX Runtime": """
import numpy as np, onnxruntime, tokenizers
session = onnxruntime.InferenceSession(sys.argv[2])
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1] + "/out/tokenizer.json")
def answer(text):
    one = tokenizer.encode(text)
    inputs = {"input_ids": one.ids, "attention_mask": one.attention_mask, "token_type_ids": one.type_ids}
    return session.run(None, {name: np.array([values]) for name, values in inputs.items()})[0].mean(axis=1)
""",
    "the export": """
sys.path.insert(0, sys.argv[1] + "/out")
import predict
model = predict.Model()
answer = lambda text: model.predict([text])
""",
    "`usvm.load`": """
import usvm
model = usvm.load(sys.argv[1] + "/model")
answer = lambda text: model.predict([text])
""",
}
TIMING = """
import json, statistics, sys, time
{way}
first, *texts = json.load(sys.stdin)
answer(first)
ready, times = time.time(), []
for text in texts:
    start = time.perf_counter()
    answer(text)
    times.append(time.perf_counter() - start)
print(ready, statistics.median(times))
"""


def measured(way, folder, texts):
    """Seconds from the start of a process to its first answer, and for each later one. No text is cached."""
    encoder, start = MiniLM().graph, time.time()
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", TIMING.format(way=way), folder, encoder]
        printed = subprocess.check_output(
            command, input=json.dumps(texts), text=True, env=os.environ | {"USVM_CACHE": cache}
        )
    ready, each = map(float, printed.split())
    return ready - start, each


def run(options):
    requests = pd.read_csv(shared("clinc150.csv")).query("label != 'oos'")
    texts = requests.query("split == 'test'")["text"][::20].tolist()
    heading("router", "served by", "ready in", "one message", "size")
    for name, (classes, each) in ROUTERS.items():
        few = requests[requests["label"].isin(requests["label"].unique()[:classes])].query("split == 'train'")
        with tempfile.TemporaryDirectory() as folder:
            train, model, out = (str(Path(folder, name)) for name in ("train.csv", "model", "out"))
            few.groupby("label").head(each)[["text", "label"]].to_csv(train, index=False)
            flags = ["--reject-rate", "0.1", "-o", model]
            for arguments in ["train", train, *flags], ["export", model, "-o", out]:
                subprocess.run([sys.executable, "-m", "usvm", *arguments], check=True, capture_output=True)
            graph = MiniLM().graph
            files = dict(zip(WAYS, ([graph], Path(out).iterdir(), [graph, Path(model)]), strict=True))
            for title, way in WAYS.items():
                runs = zip(*(measured(way, folder, texts) for _ in range(options.runs)), strict=True)
                times = [duration(statistics.median(seconds)) for seconds in runs]
                row(name, title, *times, f"{sum(path.stat().st_size for path in files[title]) / 1e6:.0f} MB")
