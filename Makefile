PYTHON ?= python3
STUDY ?= search_spaces/pong.yaml
# Pinned, because the same seed gives the same result only with the same PyTorch.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: setup run test drills docs

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile '$(TORCH)' --editable '.[dev]'
	@# pip would use one core. A few packages hold files that are not valid Python.
	$(BIN)/python -m compileall -qq -j 0 .venv/lib tuner trainables || true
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
