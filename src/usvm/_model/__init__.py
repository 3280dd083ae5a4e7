"""A fitted model as plain data, and its answers. Nothing here fits one, or needs scikit-learn."""
