"""A fitted model as plain data, and its answers. Nothing here imports scikit-learn."""
