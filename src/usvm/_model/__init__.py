"""A fitted model as plain data, and its predictions. Importing this package does not load scikit-learn."""
