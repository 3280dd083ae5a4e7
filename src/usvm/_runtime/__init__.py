"""Utilities for all layers: errors, types, row sampling, threads, workers, progress and compilation."""
