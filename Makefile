PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-floors lint docs benchmark reproduce

demo: .venv/.core
	$(BIN)/usvm demo

test: .venv/.test
	$(BIN)/pytest -q -n 2 -m "not slow"

test-slow: .venv/.test .venv/.pretrained
	$(BIN)/pytest -q -n 2 -m slow

# The tests of `test`, on the lowest versions that pyproject.toml allows.
test-floors: .venv/floors/installed
	.venv/floors/bin/pytest -q -n 2 -m "not slow" $(ARGS)

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.docs
	rm -rf docs/_build docs/api
	$(BIN)/sphinx-build -q --fail-on-warning docs docs/_build

benchmark: .venv/.benchmark
	$(BIN)/python -m benchmarks $(ARGS)

reproduce: .venv/.core
	$(BIN)/python -m reproductions $(ARGS)

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/floors/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv/floors
	grep -v -e '^requires' -e '^pretrained' -e '^docs' pyproject.toml | grep -o '"[^" ]*>=[0-9.]*"' \
		| sed -e 's/"//g' -e 's/\[.*\]//' -e 's/>=/==/' > .venv/floors/constraints.txt
	.venv/floors/bin/python -m pip install -q -c .venv/floors/constraints.txt -e ".[test]"
	touch $@

# One stamp for each extra of pyproject.toml.
.venv/.%: .venv/.core
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
