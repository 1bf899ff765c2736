PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
EXTRA := praisonai-silent hermes selectools ecosystem redis

.PHONY: demo test test-browser lint clean

demo: .venv/demo.ok
	@$(BIN)/otelhooks run examples/board_and_jobs.py

test: lint $(EXTRA:%=.venvs/%.ok)
	$(BIN)/pytest -n 2

test-browser: .venv/dev.ok
	$(BIN)/pytest tests/browser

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

# Each is put ahead of .venv on the path of the tests that need it.
.venvs/praisonai-silent.ok .venvs/hermes.ok: FLAGS := --no-deps
.venvs/%.ok: pyproject.toml | $(BIN)/uv
	rm -rf .venvs/$*
	$(INSTALL) $(FLAGS) --target .venvs/$* --group $*
	@touch $@

.venvs/redis.ok: | .venv/dev.ok
	$(BIN)/python tests/support/install.py .venvs/redis redis-server
	@touch $@
