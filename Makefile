PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint requirements.lock
PEERS := build/peers
SIMULATORS := build/simulators
# Where the system allows it, tests and benchmarks run with no network but loopback.
OFFLINE = $(if $(shell unshare --net ip link set lo up 2>/dev/null && echo yes),\
	unshare --net sh -c 'ip link set lo up && exec "$$@"' sh)

.PHONY: demo test check bench plots

demo: .venv/ready
	$(BIN)/trodden demo --out build/demo

test: .venv/ready-dev
	$(OFFLINE) $(BIN)/pytest --numprocesses auto --dist worksteal

check: .venv/ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/ready-bench $(PEERS)/ready $(SIMULATORS)/ready
	$(OFFLINE) $(BIN)/python benchmarks/run.py $(ONLY)

plots: .venv/ready-bench
	$(BIN)/python benchmarks/plots.py

.venv/ready: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/ready-dev: .venv/ready
	$(PIP) --editable '.[dev,ray]'
	$(PIP) --no-deps dp-accounting
	touch $@

.venv/ready-bench: .venv/ready
	$(PIP) --editable '.[bench]'
	touch $@

# OSRM and Valhalla need Python 3.12, so they have an environment of their own.
$(PEERS)/ready: benchmarks/peers.lock
	rm -rf $(PEERS)
	if python3.12 -c '' 2>/dev/null; then python3.12 -m venv $(PEERS); else \
		micromamba create --yes --quiet --prefix $(abspath $(PEERS)) \
		--override-channels --channel conda-forge python=3.12 pip; fi
	$(PEERS)/bin/python -m pip install --quiet --requirement $<
	touch $@

# pfl pins old versions of what the tests need, so it and Flower's Ray simulation live apart too.
$(SIMULATORS)/ready: benchmarks/simulators.lock
	rm -rf $(SIMULATORS)
	$(PYTHON) -m venv $(SIMULATORS)
	$(SIMULATORS)/bin/pip install --quiet --requirement $<
	touch $@
