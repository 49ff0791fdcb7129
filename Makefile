PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo hub train test lint gpu gpu-checks benchmark

demo: .venv/.app
	$(BIN)/survey capture --source demo --data survey-demo --draw demo.jpg

hub train: .venv/.app
	$(BIN)/pip install --quiet --editable ".[$@]"

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

benchmark: .venv/.dev
	$(BIN)/python benchmarks/counting.py

# onnxruntime and onnxruntime-gpu overwrite each other's files, so one replaces the other.
gpu: .venv/.app
	$(BIN)/pip uninstall --yes onnxruntime onnxruntime-gpu
	$(BIN)/pip install "onnxruntime-gpu[cuda,cudnn]"

gpu-checks: .venv/.dev gpu
	$(BIN)/pytest tests/export/test_on_gpu.py
	$(BIN)/python benchmarks/counting.py --backend cuda --device cuda

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip

.venv/.app: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[train,rig,hub,dev]"
	touch $@ .venv/.app
