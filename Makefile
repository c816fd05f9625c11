PYTHON ?= python3
STUDY ?= search_spaces/pong.yaml
# Pinned, because the same seed gives the same result only with the same PyTorch.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: setup run test drills docs

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet '$(TORCH)' --editable '.[dev]'
	touch $@

run: setup
	$(BIN)/python -m tuner run $(STUDY)

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m pytest -n 2

drills: setup
	$(BIN)/python -m pytest -m drill -v

docs: setup
	$(BIN)/python docs/generate.py
