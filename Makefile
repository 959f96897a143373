PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test benchmark-tools

demo: .venv/.base
	$(BIN)/labeljury fuse examples/simulated_votes.csv

test: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n auto --maxprocesses 4

benchmark-tools: .venv/.benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/.test .venv/.benchmarks: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	@touch $@
