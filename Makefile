PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow check

demo: .venv/installed
	$(BIN)/fathomer demo

test: .venv/installed
	$(BIN)/pytest -q -m "not slow"

test-slow: .venv/installed
	$(BIN)/pytest -q -m slow

check: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@
