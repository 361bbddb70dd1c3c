PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

MARKERS ?= not default_model

.PHONY: demo demo-model test test-all lint pins

demo: .venv/.product
	$(BIN)/cotejar fill examples/orders.csv -o orders.filled.csv
	@echo; head -n 1 orders.filled.csv; tail -n 6 orders.filled.csv

demo-model: .venv/.product
	$(BIN)/cotejar extract examples/requests.csv --schema examples/schema.json --examples examples/examples.jsonl

test: .venv/.tools
	$(BIN)/python -m pytest -q --numprocesses 2 --dist loadgroup -m "$(MARKERS)"

test-all:
	$(MAKE) test MARKERS=

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins: .venv/.tools
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml -o requirements.txt
	echo schemathesis | $(BIN)/uv pip compile --quiet --python-version 3.11 --no-header --no-annotate - \
		-o .ci/schemathesis.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Cotejar needs Python 3.11 or newer: set PYTHON.")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml requirements.txt | $(BIN)/python
	$(INSTALL) --constraint requirements.txt --editable .
	@touch $@

.venv/.tools: .venv/.product
	$(INSTALL) --requirement requirements.txt
	@touch $@
