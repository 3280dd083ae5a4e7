"""Threads, worker processes, signals, progress and compilation. Nothing here knows what is computed."""
