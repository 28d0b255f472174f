PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint docs benchmarks

run: .venv/with-agent
	@test -e drops || $(BIN)/woodward sample drops/sample.csv
	$(BIN)/woodward run -c config.example.yaml

test: .venv/with-test
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/with-lint .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

# The pages that are generated from the options and the commands.
docs: .venv/with-test
	$(BIN)/python docs/generate.py

# Installs the peers; docs/benchmarks.md has the commands.
benchmarks: .venv/with-benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.$(if $(filter agent,$*),,[$*])'
	@touch $@
