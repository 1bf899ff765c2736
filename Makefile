PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

.PHONY: demo test lint clean

demo: .venv/demo.ok
	@$(BIN)/otelhooks run examples/board_and_jobs.py

test: lint .venvs/praisonai-silent.ok
	$(BIN)/pytest -n 2

lint: .venv/dev.ok
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf .venv .venvs

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/demo.ok .venv/dev.ok: .venv/%.ok: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable . --group $*
	$(INSTALL) --no-deps --group praisonai
	@touch $@

# Put ahead of the current releases on the path of the tests that need it.
.venvs/praisonai-silent.ok: pyproject.toml | $(BIN)/uv
	$(INSTALL) --no-deps --target .venvs/praisonai-silent --group praisonai-silent
	@touch $@
