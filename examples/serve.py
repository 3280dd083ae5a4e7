"""A web service around a model file or an exported folder: python serve.py MODEL [PORT]

POST a JSON list of rows, each a text or an object of cells, and get a JSON list of answers.
"""

import json
import runpy
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

MOST_BYTES = 2**20  # of one request


def from_export(folder):
    """Needs ONNX Runtime and NumPy, with tokenizers for text."""
    return runpy.run_path(str(Path(folder, "predict.py")))["Model"](folder).predict


def from_model_file(path):
    """Needs usvm."""
    import pandas as pd

    import usvm

    model = usvm.load(path)

    def predict(rows):
        X = pd.DataFrame(rows) if isinstance(rows[0], dict) else rows
        return [{"label": label} for label in model.predict(X).tolist()]

    return predict


def server(predict, port):
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_POST(self):
            try:
                size = int(self.headers["Content-Length"] or 0)
                if not 0 < size <= MOST_BYTES:
                    raise ValueError(f"A request must have from 1 to {MOST_BYTES:,} bytes.")
                status, answer = 200, predict(json.loads(self.rfile.read(size)))
            except Exception as error:  # whatever a bad row makes a library raise
                status, answer = 400, {"error": f"{type(error).__name__}: {error}"}
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    return HTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    model, port = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 8000
    with server((from_export if Path(model).is_dir() else from_model_file)(model), port) as service:
        print(f"Serving on port {service.server_port}", flush=True)
        service.serve_forever()
