"""Histograms of decision values, and users' names as Matplotlib text. Matplotlib itself loads late."""

from usvm._plotting.display import ProjectionDisplay
from usvm._plotting.text import literal, printable

__all__ = ["ProjectionDisplay", "literal", "printable"]
