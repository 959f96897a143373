PYTHON ?= python3
BIN := .venv/bin
PYTEST := -q -n auto --maxprocesses 4 --dist worksteal
# The tests already fill every core, and the libraries' idle threads would spin.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=1

.PHONY: demo lint test-quick test test-lowest benchmark-tools

demo: .venv/.base
	$(BIN)/labeljury fuse examples/simulated_votes.csv

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-quick: lint
	$(ONE_THREAD) $(BIN)/pytest $(PYTEST) -m "not slow and not hypothesis"

test: lint
	$(BIN)/mkdocs build
	$(ONE_THREAD) $(BIN)/pytest $(PYTEST)

test-lowest: .venv/.test
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv venv -q --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install -q --python build/lowest --resolution lowest-direct -e ".[dask]"
	$(BIN)/uv pip freeze -q --python build/lowest --exclude-editable > build/lowest.txt
	$(BIN)/uv pip install -q --python build/lowest -c build/lowest.txt -e ".[test]"
	$(ONE_THREAD) NUMBA_CACHE_DIR=$(CURDIR)/build/lowest/cache build/lowest/bin/pytest $(PYTEST)

benchmark-tools: .venv/.benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/.test .venv/.benchmarks: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	@touch $@
