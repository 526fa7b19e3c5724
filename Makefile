PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install -c constraints.txt
CUDA := $(if $(shell command -v nvidia-smi),cuda)

.PHONY: demo test test-quick lint bench bench-quick docs

# Left to itself, a machine with a GPU would choose `paper`: another extra, and over 20 GB of weights.
demo: .venv/.core
	$(BIN)/python jobs/run_eval.py --profile portable

# Compiled beforehand, since the tests start hundreds of processes that may be told to write no bytecode.
test: .venv/.dev
	$(BIN)/python -m compileall -q jobs operators mmsi
	$(BIN)/python -m pytest -n 3 --dist loadgroup --durations 15

test-quick: .venv/.dev
	$(BIN)/python -m pytest -m "not slow"

bench: .venv/.dev
	$(BIN)/python benchmarks/pipeline.py $(CORPUS)

bench-quick: .venv/.dev
	$(BIN)/python benchmarks/pipeline.py --quick

docs: .venv/.dev
	$(BIN)/python -m scripts.make_reference

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 is needed: make PYTHON=/path/to/python3.11")'
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.$(CUDA:%=[%])'
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[$(CUDA:%=%,)paper,serve,meteor,mlflow,dev]' -e examples/loudness
	touch $@ .venv/.core
