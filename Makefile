PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
CONFIG ?= configs/diabetes.yaml

.PHONY: train test lint tensorboard benchmark gpu pictures install

train: $(READY)
	$(BIN)/linreg train $(CONFIG) $(ARGS)

# Idle threads sleep, or one worker's would spin on the other's core.
test: $(READY)
	OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tensorboard: $(READY)
	$(BIN)/tensorboard --logdir runs

# adelie asks for NumPy 1, but runs on 2. Where it has no wheel, it is left out.
benchmark: $(READY)
	$(BIN)/pip install --quiet --editable ".[peers]"
	-$(BIN)/pip install --quiet --no-deps adelie
	$(BIN)/python scripts/benchmark.py $(ARGS)

gpu: $(READY)
	$(BIN)/pytest -m gpu
	$(BIN)/python scripts/benchmark.py --device cuda

pictures: $(READY)
	for n in $$(ls docs/lessons | grep -x '[0-9]*'); do \
	  $(BIN)/python docs/lessons/$$n/lesson.py && cp runs/lesson$$n/picture.png docs/lessons/$$n/ || exit; \
	done

install: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install torch==2.13.0
	$(BIN)/pip install --editable ".[dev]"
	touch $@
