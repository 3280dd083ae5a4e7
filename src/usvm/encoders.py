"""Transformers from raw texts and images to rows of numbers."""

from usvm._features.encoder import ImageEncoder, TextEncoder

__all__ = ["ImageEncoder", "TextEncoder"]
