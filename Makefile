PYTHON ?= python3
STUDY ?= search_spaces/pong.yaml
# Pinned, because the same seed gives the same result only with the same PyTorch.
TORCH ?= torch==2.13.0
BIN := .venv/bin
FLOORS ?= build/floors
# These need no extra.
FLOOR_TESTS ?= integration/test_tutorial.py unit/project/test_dependencies.py \
	$(addprefix unit/trainables/, accel/test_accelerate.py algorithms/test_dqn.py \
		algorithms/test_actor_critic.py common envs/bundled) \
	$(addprefix unit/tuner/, app/test_outputs.py core report results/test_journal.py \
		results/test_migrations.py results/test_reader.py study/schema study/file)

.PHONY: setup run test lint pytest floors drills docs tutorial

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile '$(TORCH)' --editable '.[dev]'
	@# pip would use one core. A few packages hold files that are not valid Python.
	$(BIN)/python -m compileall -qq -j 0 .venv/lib tuner trainables || true
	touch $@

run: setup
	$(BIN)/python -m tuner run $(STUDY)

# Side by side, as mypy alone would leave a core idle.
test: setup
	$(MAKE) --no-print-directory --keep-going --jobs 2 lint pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	nice $(BIN)/mypy
	nice $(BIN)/lint-imports

pytest: setup
	$(BIN)/python -m pytest -n 2

# PyTorch's oldest release is a download of several GB, so this is no part of `test`.
floors:
	$(PYTHON) -m venv $(FLOORS)
	$(FLOORS)/bin/python -m pip install --quiet --no-compile --constraint .ci/floors.txt \
		--editable . hypothesis jsonschema pytest pytest-xdist
	$(FLOORS)/bin/python -m pytest $(FLOOR_TESTS:%=tests/%)

drills: setup
	$(BIN)/python -m pytest -m drill -v

docs: setup
	$(BIN)/python docs/generate.py
	$(BIN)/mkdocs build --strict

tutorial: setup
	$(BIN)/python docs/run_tutorial.py
