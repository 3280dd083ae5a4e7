PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint benchmark reproduce

demo: .venv/.core
	$(BIN)/usvm demo

test: .venv/.test
	$(BIN)/pytest -q -n 2 -m "not slow"

test-slow: .venv/.test .venv/.pretrained
	$(BIN)/pytest -q -m slow

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.benchmark
	$(BIN)/python -m benchmarks $(ARGS)

reproduce: .venv/.core
	$(BIN)/python -m reproductions $(ARGS)

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e .
	touch $@

# One stamp for each extra of pyproject.toml.
.venv/.%: .venv/.core
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
