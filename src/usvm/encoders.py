"""Transformers from tables, raw texts and images to rows of numbers."""

from usvm._features.encoder import ImageEncoder, TextEncoder
from usvm._features.table import TablePreprocessor
from usvm._runtime.errors import NoEncoderWarning

__all__ = ["ImageEncoder", "NoEncoderWarning", "TablePreprocessor", "TextEncoder"]
