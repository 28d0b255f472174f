PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint docs benchmarks

run: .venv/with-agent
	@test -e drops || $(BIN)/woodward sample drops/sample.csv
	@test -s state/token || (mkdir -p state && umask 077 && $(BIN)/python -c 'import secrets; print(secrets.token_urlsafe())' > state/token)
	@test -n "$$WOODWARD_TOKEN" || echo "The page's buttons ask for the token in $(CURDIR)/state/token"
	WOODWARD_TOKEN="$${WOODWARD_TOKEN:-$$(cat state/token)}" $(BIN)/woodward run -c config.example.yaml

test: .venv/with-test
	$(BIN)/pytest -q -n 3 --dist worksteal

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
