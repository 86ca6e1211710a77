PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# To choose a build of PyTorch, set TORCH to its pip arguments.
TORCH ?= torch
SAMPLE := $(VENV)/sample.mp4

.PHONY: annotate install test soak lint

# VIDEO reaches the shell as a variable, unexpanded, so that any file name is safe.
override VIDEO := $(value VIDEO)
export VIDEO

annotate: $(VENV)/.run $(if $(VIDEO),,$(SAMPLE))
	@$(BIN)/shotscribe annotate -- "$${VIDEO:-$(SAMPLE)}"

install: $(VENV)/.dev

# Many tests wait for servers and leases, so even two cores have room for three processes.
test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile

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
	$(BIN)/pip install --quiet $(TORCH) --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet $(TORCH) --editable '.[dev]'
	@touch $@ $(VENV)/.run

$(SAMPLE): | $(VENV)/.run
	$(BIN)/shotscribe sample $@
