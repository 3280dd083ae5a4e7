"""The web service of docs/deployment.md, around each form of a model."""

import json
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

from usvm import load
from usvm._cli import main

SERVE = Path(__file__).parents[2] / "examples/serve.py"


@pytest.mark.parametrize("form", ["model.usvm", "shipped"])
@pytest.mark.usefixtures("_empty_folder")
@pytest.mark.slow
def test_the_service_answers_as_the_model_does(form):
    iris = load_iris(as_frame=True)
    iris.data.assign(label=iris.target_names[iris.target])[::3].to_csv("iris.csv", index=False)
    assert (
        main(["train", "iris.csv", "-o", "model.usvm"])
        == main(["export", "model.usvm", "-o", "shipped"])
        == 0
    )
    with subprocess.Popen([sys.executable, SERVE, form, "0"], stdout=subprocess.PIPE, text=True) as service:
        try:
            connection = HTTPConnection("127.0.0.1", int(service.stdout.readline().split()[-1]), timeout=60)

            def post(rows):
                connection.request("POST", "/", json.dumps(rows))
                response = connection.getresponse()
                return response.status, json.load(response)

            status, answer = post([{"colour": "blue"}])
            assert status == 400
            assert "sepal length" in answer["error"]
            status, answers = post(iris.data.to_dict("records"))
        finally:
            service.terminate()
    assert status == 200
    assert [one["label"] for one in answers] == load("model.usvm").predict(iris.data).tolist()
