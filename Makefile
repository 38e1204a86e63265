PYTHON ?= python3
PORT ?= 9092
SITE ?= build/site
BIN := .venv/bin

.PHONY: demo test lint docs broker benchmark faults

demo: .venv/installed
	$(BIN)/streamnb demo

test: .venv/installed-dev
	$(BIN)/pytest -n 4 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed-dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs/site . $(SITE)
	@echo "Open $(SITE)/index.html"

broker:
	$(PYTHON) tests/broker.py $(PORT)

benchmark: .venv/installed-dev
	$(BIN)/pip install --quiet --disable-pip-version-check pgmpy
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.sweep

faults: .venv/installed-dev
	$(BIN)/pytest -m long -n 4 -k at_length
	$(BIN)/pytest -m long -k "not at_length"

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
