PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-bounds docs benchmarks

demo: .venv/installed
	$(BIN)/clusterbcs demo

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/zensical build --strict
	$(BIN)/pytest -n auto

# A cache of its own, because Numba would otherwise load the kernels without the checks.
test-bounds: .venv/installed-test
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$$(mktemp -d) $(BIN)/pytest -n auto

docs: .venv/installed-docs
	$(BIN)/zensical build --strict

benchmarks: .venv/installed-benchmarks
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
