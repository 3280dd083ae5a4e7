"""A model as an ONNX graph, with a script that runs it."""
