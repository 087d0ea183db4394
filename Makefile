PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install train test check benchmark

install: $(INSTALLED)

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@

train: install
	$(BIN)/python train/ppo.py $(ARGS)

test: install
	$(BIN)/python -m pytest $(ARGS)

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peer pins an older transformers and a newer Python than it needs, and imports its API clients at start.
benchmark: install
	$(BIN)/python -m pip install anthropic google-genai ollama openai platformdirs typeguard
	$(BIN)/python -m pip install --no-deps --ignore-requires-python xent==0.5.0
	$(BIN)/python benchmarks/side_by_side.py $(ARGS)
