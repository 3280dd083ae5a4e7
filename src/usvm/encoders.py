"""Transformers from raw texts and images to rows of numbers."""

from usvm._features.images import ImageEncoder
from usvm._features.text import TextEncoder

__all__ = ["ImageEncoder", "TextEncoder"]
