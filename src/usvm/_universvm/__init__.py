"""The ``universvm`` command: the flags, files and output of UniverSVM 1.22, on this package's solver."""

from usvm._universvm.command import main

__all__ = ["main"]
