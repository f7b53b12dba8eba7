PYTHON ?= python3
BIN := .venv/bin
OWN_UV := build/uv/bin/uv
UV := $(or $(shell command -v uv),$(OWN_UV))
INSTALL := $(UV) pip install --quiet --compile-bytecode
LOCKED := $(INSTALL) --python .venv --constraints requirements.lock
COMPILE := $(UV) pip compile --quiet --upgrade --no-annotate --custom-compile-command 'make lock'
PEERS := build/peers
SIMULATORS := build/simulators
# Where the system allows it, tests and benchmarks run with no network but loopback.
OFFLINE = $(if $(shell unshare --net ip link set lo up 2>/dev/null && echo yes),\
	unshare --net sh -c 'ip link set lo up && exec "$$@"' sh)

define new_environment
@$(UV) venv --quiet --clear --python $(shell cat .python-version) $(1) || { \
	echo "Trodden needs Python $(shell cat .python-version), which uv could neither find nor download."; \
	echo "Install it from python.org, pyenv or your system's packages, so that"; \
	echo "python$(shell cat .python-version) is on the PATH, and run this again."; exit 1; } >&2
endef

.PHONY: demo test check bench plots lock device

demo: .venv/ready
	$(BIN)/trodden demo --out build/demo

# The tests start many processes, each of which would otherwise compile Trodden's modules again.
test: .venv/ready-dev
	PYTHONDONTWRITEBYTECODE= $(OFFLINE) $(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder

check: .venv/ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/ready-bench $(PEERS)/ready $(SIMULATORS)/ready device
	$(OFFLINE) $(BIN)/python -m benchmarks.run $(ONLY)

plots: .venv/ready-bench
	$(BIN)/python -m benchmarks.plots

lock: | $(UV)
	$(COMPILE) pyproject.toml --universal --all-extras --group dev --group bench -o requirements.lock
	$(COMPILE) benchmarks/peers/peers.in -o benchmarks/peers/peers.lock
	$(COMPILE) benchmarks/peers/simulators.in -o benchmarks/peers/simulators.lock

# The small distribution as it now is, in a clean environment.
device: | $(UV)
	$(call new_environment,build/device)
	$(UV) pip install --quiet --python build/device --constraints requirements.lock \
		--reinstall-package trodden-device ./client

# From another folder, where pyenv does not look for the Python that .python-version names.
$(OWN_UV):
	@cd / && $(PYTHON) -m venv "$(CURDIR)/build/uv" \
		&& "$(CURDIR)/build/uv/bin/pip" install --quiet uv || { \
		echo "uv could not be installed with $(PYTHON). Install uv yourself, and run this again."; \
		exit 1; } >&2

.venv/ready: pyproject.toml requirements.lock .python-version | $(UV)
	$(call new_environment,.venv)
	$(LOCKED) --editable .
	touch $@

.venv/ready-dev: .venv/ready
	$(LOCKED) --editable '.[ray]' --group dev
	touch $@

.venv/ready-bench: .venv/ready-dev
	$(LOCKED) --group bench
	touch $@

# The peers need other versions of our libraries, so they have environments of their own.
$(PEERS)/ready $(SIMULATORS)/ready: build/%/ready: benchmarks/peers/%.lock | $(UV)
	$(call new_environment,$(@D))
	$(INSTALL) --python $(@D) --requirements $<
	touch $@
