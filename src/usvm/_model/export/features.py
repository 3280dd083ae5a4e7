"""The graph's inputs, how predict.py must prepare them, and the nodes that encode them as numbers."""

import io
import logging
import warnings
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import onnx

from usvm._features.columns import Columns, Numbers
from usvm._features.hub import read_tokenizer
from usvm._features.items import Items, TextViews
from usvm._features.minilm import MiniLM
from usvm._features.networks import DECODED_SIDE
from usvm._features.pictures import Pixels
from usvm._features.pretrained import Pretrained
from usvm._features.tfidf import Tfidf
from usvm._model.export.blocks import Block, whole
from usvm._model.export.graph import DOUBLE, FLOAT, INT64, OPSET, ROWS, STRING, Graph, Value
from usvm._model.export.patterns import patterns_for
from usvm._model.inputs import encoders_in, parser_of, schema_of, table_step
from usvm._model.model import Model
from usvm._runtime.errors import InputError
from usvm._runtime.types import Array


class Encoders:
    """A graph's text and image encoders. With `several`, each input's name starts with its column's name."""

    def __init__(self, graph: Graph, several: bool) -> None:
        self._graph, self._several = graph, several
        self._tokenizer: str | None = None  # as JSON
        self._vocabularies: dict[str, Array] = {}

    def add(self, items: Items, column: str) -> tuple[list[Block], dict[str, Any]]:
        """Add an encoder. Return each view's features, and the column's description for predict.py."""
        prefix = f"{column}/" if self._several else ""
        about = {"name": column, "kind": items.kind, "prefix": prefix}
        if items.kind == "image":
            about |= vars(items.tones)
        method, blocks = items.method, []
        parts: list[Any] = [method.pretrained, method.tfidf] if isinstance(method, TextViews) else [method]
        for part, view in zip(parts, items.views, strict=True):
            block, own = self._view(part, prefix)
            blocks.append(block * view.factor)
            about |= own
        return blocks, about

    def files(self) -> dict[str, bytes]:
        """Return the files that predict.py needs to prepare the inputs, by name."""
        files = {} if self._tokenizer is None else {"tokenizer.json": self._tokenizer.encode()}
        if self._vocabularies:
            np.savez(content := io.BytesIO(), **cast(Any, self._vocabularies))
            files["tfidf.npz"] = content.getvalue()
        return files

    def _view(self, method: Pixels | Pretrained | Tfidf, prefix: str) -> tuple[Block, dict[str, Any]]:
        if isinstance(method, Tfidf):
            return self._terms(method, prefix)
        if isinstance(method, Pixels):
            shape = 1 if method.grey else 3, *method.size[::-1]
            values = self._graph.input(f"{prefix}pixel_values", FLOAT, *shape).as_double()
            values = values.op("Transpose", perm=[0, 2, 3, 1]).op("Flatten")
            return Block(values, method.width), _of_pixels(method)
        if isinstance(method.loaded, MiniLM):
            vectors, about = self._minilm(method.loaded, prefix)
        else:
            network, about = (self._text if method.kind == "text" else _image)(method)
            vectors = self._graph.network(network, prefix).as_double()
        return Block(vectors / vectors.over_columns("L2").op("Max", 1e-300), method.width), about

    def _terms(self, tfidf: Tfidf, prefix: str) -> tuple[Block, dict[str, Any]]:
        """Add TF-IDF inputs. ONNX can neither normalise nor hash a text, so predict.py computes the row."""
        names: dict[str, list[str]] = {}
        for kind, vocabulary in tfidf.vocabularies.items():
            names[kind] = [f"{part}{len(self._vocabularies) // 2}" for part in ("terms", "idf")]
            self._vocabularies |= zip(names[kind], (vocabulary.terms, vocabulary.idf), strict=True)
        entries = f"{prefix}entries"
        columns = self._graph.input(f"{prefix}tfidf_columns", INT64, entries)
        values = self._graph.input(f"{prefix}tfidf_values", DOUBLE, entries)
        return Block(values, tfidf.width, columns), {"tfidf": names}

    def _minilm(self, network: MiniLM, prefix: str) -> tuple[Value, dict[str, Any]]:
        """Return the sum of a text's token vectors, without padding. It points the same way as their mean."""
        tokenizer = read_tokenizer(network.tokenizer)
        tokenizer.enable_truncation(network.limit)
        tokenizer.enable_padding()
        self._keep(tokenizer)
        model = onnx.version_converter.convert_version(onnx.load(network.graph), OPSET)
        about = {"inputs": [given.name for given in model.graph.input], "prompt": ""}
        tokens = self._graph.network(model, prefix)
        mask = Value(self._graph, f"{prefix}attention_mask").op("Cast", to=FLOAT).op("Unsqueeze", [1])
        return (mask @ tokens).op("Squeeze", [1]).as_double(), about

    def _keep(self, tokenizer: Any) -> None:
        if self._tokenizer not in (None, tokenizer.to_str()):
            raise InputError(
                "An export can have only one tokenizer. Train with the same encoder for every text column."
            )
        self._tokenizer = tokenizer.to_str()

    def _text(self, method: Pretrained) -> tuple[Any, dict[str, Any]]:
        network = method.loaded
        model, tokenizer = network.model, getattr(network.model.tokenizer, "backend_tokenizer", None)
        if tokenizer is None:
            raise InputError(
                f"The encoder {method.name!r} has no tokenizer.json. Train with an encoder that has one."
            )
        example = model.preprocess(["Two texts of", "other lengths than each other"])
        example = {name: example[name] for name in model.tokenizer.model_input_names if name in example}
        tokenizer = tokenizer.from_str(tokenizer.to_str())
        tokenizer.enable_truncation(model.max_seq_length, direction=model.tokenizer.truncation_side)
        tokenizer.enable_padding(
            direction=model.tokenizer.padding_side,
            pad_id=model.tokenizer.pad_token_id,
            pad_token=model.tokenizer.pad_token,
        )
        self._keep(tokenizer)

        def vectors(*inputs: Any) -> Any:
            return model(dict(zip(example, inputs, strict=True)))["sentence_embedding"][:, : method.width]

        return _traced(method, vectors, example, [ROWS, "tokens"]), {
            "inputs": list(example),
            "prompt": network.prompt + method.prefix,
        }


def _of_pixels(pixels: Pixels) -> dict[str, Any]:
    steps = {"decoded": pixels.decoded_side, "size": pixels.size, "crop": None, "resample": 2}
    return steps | {"grey": pixels.grey, "mean": [0.0], "deviation": [255.0]}


def _image(method: Pretrained) -> tuple[Any, dict[str, Any]]:
    """Return the traced network and the usual preprocessing steps. Other steps fail the export's check."""
    network = method.loaded
    processor, example = network.processor, network.inputs(method.medium.probes())
    size = processor.size.get("shortest_edge") or [processor.size["width"], processor.size["height"]]
    if isinstance(size, int) and getattr(processor, "crop_pct", None):  # as ResNet and ConvNeXt do
        size = int(size / processor.crop_pct) if size < 384 else [size, size]
    unit = 1 / processor.rescale_factor if processor.do_rescale else 1.0
    mean, deviation = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
    steps = {
        "decoded": DECODED_SIDE,
        "size": size,
        "crop": example.shape[:1:-1],
        "resample": int(processor.resample),
    }
    steps |= {
        "grey": False,
        "mean": (unit * np.ravel(mean)).tolist(),
        "deviation": (unit * np.ravel(deviation)).tolist(),
    }
    return _traced(method, network.vectors, {"pixel_values": example}, [ROWS]), steps


def _traced(
    method: Pretrained, function: Callable[..., Any], example: dict[str, Any], free: list[str]
) -> Any:
    """Trace `function`, which calls the network, into ONNX. `free` names the inputs' dynamic dimensions."""
    import torch

    class Traced(torch.nn.Module):  # type: ignore[misc]
        def forward(self, inputs: list[Any]) -> Any:
            return function(*inputs)

    module, device = Traced().eval(), method.loaded.model.device
    module.network = method.loaded.model
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the operators of absent packages
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            return torch.onnx.export(
                module.cpu(),
                ([tensor.cpu() for tensor in example.values()],),
                input_names=list(example),
                dynamic_shapes=([dict(enumerate(free))] * len(example),),
                opset_version=OPSET,
                verbose=False,
            ).model_proto
    except torch.onnx.OnnxExporterError as error:
        raise InputError(f"PyTorch cannot export the encoder {method.name!r}. Train with another.") from error
    finally:
        module.to(device)


def takes_array(model: Model) -> bool:
    """Whether the graph has the single input X, rather than inputs for each column."""
    return not (schema_of(model).named or parser_of(model).others)


def add_features(model: Model, graph: Graph, encoders: Encoders) -> tuple[list[Block], list[dict[str, Any]]]:
    """Return the feature blocks, and each column's description for predict.py (none if it takes an array)."""
    schema, parser, table = schema_of(model), parser_of(model), table_step(model)
    about, numbers, categories, items = [], [], [], []
    if takes_array(model):
        numbers.append(graph.input("X", DOUBLE, schema.width))
    for j, name in [] if numbers else zip(parser.used, schema.columns, strict=True):
        about.append({"name": name, "kind": "category" if j in parser.categories else "number"})
        if j in encoders_in(model):
            views, about[-1] = encoders.add(encoders_in(model)[j], name)
            items.append(views)
        elif j in parser.categories:
            cells, known = graph.input(name, STRING, 1), parser.categories[j]
            patterns = patterns_for(known, parser)
            categories += [cells.op("RegexFullMatch", pattern=pattern).as_double() for pattern in patterns]
        else:
            numbers.append(graph.input(name, DOUBLE, 1))
    width, weights = schema.width, np.ones(len(items))
    if table is not None:
        numbers = _filled(table.numbers, graph.joined(numbers)) if numbers else []
        width, weights = table.numbers.n_features_out + table.n_categories, table.weights
    blocks = [Block(graph.joined([*numbers, *categories]), width)] if numbers or categories else []
    blocks += [view * weight for views, weight in zip(items, weights, strict=True) for view in views]
    for step in model.transformers[bool(table or items) :]:
        X = whole(blocks)
        X = graph.joined(_filled(step.numbers, X)) if isinstance(step, Columns) else _scaled(step.fitted, X)
        blocks = [Block(X, step.n_features_out_)]
    return blocks, about


def _filled(numbers: Numbers, X: Value) -> list[Value]:
    """As `Numbers.apply`."""
    if numbers.listed is not None:
        scale = np.ones(numbers.width)
        scale[numbers.listed] = numbers.scale
        return [X / scale]
    gaps = X.op("IsNaN")
    if numbers.periods:
        bounds = np.array([numbers.periods.get(j, (-np.inf, np.inf)) for j in range(numbers.width)])
        X = X.op("Max", bounds[:, 0]).op("Min", bounds[:, 1])
    values = (X.graph.op("Where", gaps, numbers.fill, X) - numbers.offset) / numbers.scale
    return [values, gaps.as_double().columns(numbers.flagged)] if len(numbers.flagged) else [values]


def _scaled(scaler: Any, X: Value) -> Value:
    """Apply one of scikit-learn's scalers. All but `Normalizer` are an affine map of each column."""
    if hasattr(scaler, "norm"):
        lengths = X.op("Abs").over_columns({"l1": "L1", "l2": "L2", "max": "Max"}[scaler.norm])
        return X / X.graph.op("Where", lengths.op("Greater", 0.0), lengths, 1.0)
    if hasattr(scaler, "min_"):
        X, (low, high) = X * scaler.scale_ + scaler.min_, scaler.feature_range
    else:
        centre = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
        X, low, high = X if centre is None else X - centre, -1, 1
        X = X if getattr(scaler, "scale_", None) is None else X / scaler.scale_
    return X.op("Clip", float(low), float(high)) if getattr(scaler, "clip", False) else X
