"""Training a model from a task: call `prepare`, then `train`."""
