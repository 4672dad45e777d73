# Each target first installs whatever it lacks; docs/design/development.md says what and where.

PYTHON ?= python3
BIN := .venv/bin
IN_PARALLEL := --numprocesses 2 --dist loadgroup --no-loadscope-reorder
# Containers often set this, and then each of the tests' many commands compiles the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test quick bench setup lint footprint format docs pins

help:  ## list these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-10s %s\n", $$1, $$2}' Makefile

demo:  ## emulate a moving network with two stacks and compare them
	@$(PYTHON) scripts/prepare.py demo
	$(BIN)/roamcast demo

test: lint footprint  ## every check and every test
	$(BIN)/pytest -ra $(IN_PARALLEL)

quick: lint  ## the checks, and the tests that are not marked slow
	$(BIN)/pytest -ra $(IN_PARALLEL) -m "not slow"

bench: setup  ## measure every target, one benchmark at a time; takes several hours
	@$(PYTHON) -m benchmarks.competition.prepare
	$(BIN)/python benchmarks/matching.py
	$(BIN)/python benchmarks/daemon.py
	$(BIN)/python benchmarks/simulator.py
	$(BIN)/python benchmarks/topology.py
	$(BIN)/python benchmarks/medium.py
	$(BIN)/python benchmarks/stacks.py
	$(BIN)/python -m benchmarks.subscribers
	$(BIN)/python -m benchmarks.rovers
	$(BIN)/python -m benchmarks.carrying
	$(BIN)/python -m benchmarks.files
	$(BIN)/python benchmarks/agreement.py
	$(BIN)/python -m benchmarks.competition
	$(BIN)/python benchmarks/emulator.py
	$(BIN)/python benchmarks/gateway.py
	$(BIN)/python benchmarks/telemetry.py
	$(BIN)/python benchmarks/updates.py
	$(BIN)/python benchmarks/lstree.py
	$(BIN)/python benchmarks/witree.py
	$(BIN)/python -m benchmarks.unstated
	$(BIN)/python benchmarks/farm.py --seeds 1 2
	$(BIN)/python -m benchmarks.intervals
	$(BIN)/python -m benchmarks.analysis.accuracy
	$(BIN)/python -m benchmarks.analysis.scale
	$(BIN)/python -m benchmarks.heap
	$(BIN)/python -m benchmarks.heap --in-place
	$(BIN)/python -m benchmarks.heap.frames

setup:  ## install all that the tests need
	@$(PYTHON) scripts/prepare.py test

lint: setup  ## style, types and import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

footprint: setup  ## the size of a board's image
	$(BIN)/python scripts/footprint.py

format: setup  ## apply ruff's formatting and safe fixes
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: setup  ## rewrite the manual's generated tables from the code
	$(BIN)/python -m scripts.docs

pins:  ## pin the versions that .venv has now
	$(BIN)/python scripts/pins.py
