"""Labelling tools: which rows to label next, and which labels to review."""
