"""Pretrained networks in PyTorch, which is imported only when one is loaded from its folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from usvm._features.hub import missing_extra
from usvm._features.pictures import Picture, open_image
from usvm._files.errors import reading
from usvm._runtime.types import Array

Network: TypeAlias = Callable[[Sequence[Any]], Array]  # a vector for each item

_LOCAL = {"local_files_only": True, "trust_remote_code": False}
DECODED_SIDE = 512  # larger than the input size of the networks


class TextNetwork:
    def __init__(self, folder: Path) -> None:
        with _loading(folder, "a text encoder"):
            from sentence_transformers import SentenceTransformer

            # The modules after the first would load a pickle if they found no safetensors file.
            for weights in folder.glob("*/pytorch_model.bin"):
                if not weights.with_name("model.safetensors").exists():
                    raise ValueError(f"{weights.parent.name} has no safetensors weights")
            settings = {"use_safetensors": True, "dtype": "float32"}
            self.model = SentenceTransformer(str(folder), model_kwargs=settings, **_LOCAL)
            self(["Does it take text?"])

    @property
    def prompt(self) -> str:
        """The prefix that the model itself puts before every text."""
        return str(self.model.prompts.get(self.model.default_prompt_name) or "")

    def __call__(self, texts: Sequence[str]) -> Array:
        return np.asarray(self.model.encode(list(texts), show_progress_bar=False))


class ImageNetwork:
    def __init__(self, folder: Path) -> None:
        with _loading(folder, "an image encoder"):
            import torch
            from transformers import AutoModel
            from transformers.models.auto.image_processing_auto import AutoImageProcessor

            device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
            # Pillow's resizing gives the same vectors whether or not torchvision is installed.
            self.processor = AutoImageProcessor.from_pretrained(folder, backend="pil", **_LOCAL)
            model, loaded = AutoModel.from_pretrained(
                folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **_LOCAL
            )
            self.model = getattr(model, "vision_model", model).to(device).eval()
            # Weights missing from a checkpoint are random. A classifier may well lack the pooling layer.
            if any("pooler" not in key for key in loaded["missing_keys"]):
                raise ValueError("some of its weights are missing")
        self._has_trained_pooler = not loaded["missing_keys"]

    @property
    def fault(self) -> str | None:
        """The reason why the network's vectors would not describe an image, or None if they would."""
        kind = self.model.config.model_type
        if getattr(self.model.config, "mask_ratio", 0):
            return f"{kind} hides a random part of each image"
        has_token = any(
            "cls_token" in name or "class_embedding" in name for name, _ in self.model.named_parameters()
        )
        has_pooler = self._has_trained_pooler and self._pools()
        return None if has_token or has_pooler else f"{kind} has neither a class token nor a pooled output"

    def _pools(self) -> bool:
        inputs = self.inputs([Image.new("RGB", (DECODED_SIDE, DECODED_SIDE))]).to(self.model.device)
        return self.model(pixel_values=inputs).get("pooler_output") is not None

    def inputs(self, pictures: Sequence[Picture]) -> Any:
        images = [open_image(picture, DECODED_SIDE) for picture in pictures]
        return self.processor(images, return_tensors="pt", input_data_format="channels_last")["pixel_values"]

    def vectors(self, inputs: Any) -> Any:
        """Map a tensor of preprocessed images to a tensor of their vectors."""
        output = self.model(pixel_values=inputs)
        pooled = output.get("pooler_output") if self._has_trained_pooler else None
        return (output.last_hidden_state[:, 0] if pooled is None else pooled).flatten(1)

    def __call__(self, pictures: Sequence[Picture]) -> Array:
        import torch

        inputs = self.inputs(pictures).to(self.model.device)
        # In TF32 a GPU's convolutions would give other vectors than a CPU's.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return np.asarray(self.vectors(inputs).cpu().numpy())


@contextmanager
def _loading(folder: Path, kind: str) -> Iterator[None]:
    """Silence the libraries, and report their failures in one line."""
    try:
        import torch  # noqa: F401
        from transformers.utils import logging
    except ImportError as error:
        raise missing_extra() from error
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with reading(folder, kind):
            try:
                yield
            except ImportError as error:  # a missing package; the message starts with an empty line
                raise ImportError(str(error).strip()) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
