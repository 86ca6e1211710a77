PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# To choose a build of PyTorch, set TORCH to its pip arguments.
TORCH ?= torch
# constraints.txt holds the versions that the tests pass with.
INSTALL := $(BIN)/pip install --constraint constraints.txt --progress-bar on $(TORCH) --editable
SAMPLE := $(VENV)/sample.mp4

.PHONY: annotate install install-wheel test test-wheel soak lint

# VIDEO reaches the shell as a variable, unexpanded, so that any file name is safe.
override VIDEO := $(value VIDEO)
export VIDEO

annotate: $(VENV)/.run $(if $(VIDEO),,$(SAMPLE))
	@$(BIN)/shotscribe annotate -- "$${VIDEO:-$(SAMPLE)}"

install: $(VENV)/.dev

# Many tests wait for servers and leases, so even two cores have room for three processes. tests/order.py gives
# the order of the files.
test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# Runs the main job from a wheel, in an environment of its own that is installed with no compiler.
WHEEL_VENV ?= $(VENV)-wheel
test-wheel: install-wheel
	$(WHEEL_VENV)/bin/pytest tests/worker/test_end_to_end.py tests/ingest/test_awkward.py tests/ingest/test_broadcast.py

install-wheel:
	$(PYTHON) -m venv $(WHEEL_VENV)
	$(WHEEL_VENV)/bin/pip wheel --quiet --no-deps --wheel-dir $(WHEEL_VENV)/dist .
	$(WHEEL_VENV)/bin/pip uninstall --quiet --yes shotscribe
	$(WHEEL_VENV)/bin/pip install --quiet --only-binary :all: --constraint constraints.txt $(TORCH) \
		"$$(echo $(WHEEL_VENV)/dist/*.whl)[postgres]" pytest pytest-timeout jsonschema 'moto[s3]' flask flask-cors

soak: $(VENV)/.dev
	$(BIN)/pytest -m soak

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/pip
	@echo "Installing into $(VENV). PyTorch with CUDA is about 3 GB; pip gives each file's size." >&2
	@$(INSTALL) . >&2
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[dev]'
	@touch $@ $(VENV)/.run

$(SAMPLE): | $(VENV)/.run
	$(BIN)/shotscribe sample $@
