"""The engine takes rows, targets and a list of settings, and fits functions for each setting."""
