PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
EXTRA := praisonai-silent hermes selectools agents crewai events events-old boards queues
EXTRA += web queues-old ecosystem redis demo
# Tests take from 1 ms to 20 s, so a worker that runs out takes some from the other.
PYTEST := pytest -n 2 --dist worksteal

# Without cached bytecode, each pytest worker would compile every library anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-faults test-integrations test-browser test-backends test-versions
.PHONY: test-newest integration-environments bench dashboards reference lint clean

demo: .venvs/demo.ok
	@.venvs/demo/bin/otelhooks run examples/support_agent.py

test: lint
	$(BIN)/$(PYTEST) --ignore tests/integrations -m "not fault"

test-faults: .venv/dev.ok
	$(BIN)/$(PYTEST) --ignore tests/integrations -m fault

test-integrations: integration-environments
	$(BIN)/$(PYTEST) tests/integrations

integration-environments: .venv/dev.ok $(EXTRA:%=.venvs/%.ok)

# The same in a copy of the checkout, which builds environments of its own without the pins.
NEWEST := .venvs/newest
OLD_ON_PURPOSE := praisonai-silent events-old queues-old
test-newest: .venv/dev.ok
	rm -rf $(NEWEST) && mkdir -p $(NEWEST)
	cp -R $(wildcard *) $(NEWEST)
	$(BIN)/python tests/support/newest.py unpin $(NEWEST) $(OLD_ON_PURPOSE)
	$(MAKE) -C $(NEWEST) integration-environments
	@$(BIN)/python tests/support/newest.py compare $(NEWEST)
	$(MAKE) -C $(NEWEST) test-integrations

test-browser: .venv/dev.ok
	$(BIN)/pytest tests/browser

test-backends: .venvs/backends.ok .venvs/demo.ok
	$(BIN)/pytest tests/backends

bench: .venv/dev.ok $(patsubst %,.venvs/%.ok,ecosystem events agents boards)
	@for part in dispatch telemetry exporting boards processes report; do \
		$(BIN)/python -m benchmarks.$$part || exit; done
	@.venvs/agents/bin/python -m benchmarks.agents
	@.venvs/agents/bin/python -m benchmarks.wire
	@.venvs/events/bin/python -m benchmarks.event_systems
	@.venvs/boards/bin/python -m benchmarks.models
	@.venvs/boards/bin/python -m benchmarks.queries
	@.venvs/web/bin/python -m benchmarks.web

MINUTES ?= 60
.PHONY: soak
soak: .venvs/soak.ok .venvs/redis.ok
	.venvs/soak/bin/python -m benchmarks.soak --minutes $(MINUTES)

dashboards: .venv/dev.ok
	$(BIN)/python -m collector.grafana.generate

reference: .venv/dev.ok
	$(BIN)/python -m docs.generate_api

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

.venv/dev.ok: .venv/%.ok: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable . --group $*
	$(INSTALL) --no-deps --group praisonai
	@touch $@

# Each is put ahead of .venv on the path of the tests that need it.
.venvs/praisonai-silent.ok .venvs/hermes.ok: FLAGS := --no-deps
.venvs/%.ok: pyproject.toml | $(BIN)/uv
	rm -rf .venvs/$*
	$(INSTALL) $(FLAGS) --target .venvs/$* --group $*
	@touch $@

# Whole environments, as a user would install them: some frameworks cap the SDK's version.
.venvs/agents.ok .venvs/crewai.ok .venvs/demo.ok .venvs/soak.ok: .venvs/%.ok: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venvs/$*
	$(BIN)/uv pip install --quiet --python .venvs/$* --editable . --group $*
	@touch $@

# These need a newer Python than our oldest.
.venvs/newer-python.ok: | .venv/dev.ok
	$(BIN)/python tests/support/install.py $(CURDIR)/.venvs/newer-python python=3.12
	@touch $@

define with_newer_python
	$(BIN)/uv venv --quiet --clear --seed --python .venvs/newer-python/bin/python .venvs/$1
	$(BIN)/uv pip install --quiet --python .venvs/$1 --editable . --group $1
endef

.venvs/boards.ok .venvs/queues.ok: .venvs/%.ok: pyproject.toml .venvs/newer-python.ok
	$(call with_newer_python,$*)
	@touch $@

# Unpacks the sources of some of an environment's packages in it, for their test suites.
define with_sources
	cd .venvs/$1 && for name in $2; do \
		bin/pip download --quiet --no-deps --no-binary $$name --dest sources \
		$$(bin/pip freeze | grep -i "^$$name==") || exit; done
	cd .venvs/$1/sources && for each in *.tar.gz; do tar -xzf $$each || exit; done
endef

.venvs/events.ok: pyproject.toml .venvs/newer-python.ok
	$(call with_newer_python,events)
	$(call with_sources,events,blinker django pluggy pyee)
	@touch $@

# Sphinx needs Python 3.13, and `otelhooks attach` needs 3.14.
.venvs/web.ok: pyproject.toml | .venv/dev.ok
	rm -rf .venvs/web .venvs/web-python
	$(BIN)/python tests/support/install.py $(CURDIR)/.venvs/web-python python=3.14
	$(BIN)/uv venv --quiet --seed --python .venvs/web-python/bin/python .venvs/web
	$(BIN)/uv pip install --quiet --python .venvs/web --editable . --group web
	$(call with_sources,web,aiohttp django flask starlette)
	@touch $@

.venvs/redis.ok: | .venv/dev.ok
	$(BIN)/python tests/support/install.py .venvs/redis redis-server
	@touch $@

# Prometheus is Debian's, unpacked and not installed, since conda-forge's lacks promtool.
.venvs/backends.ok: Makefile | .venv/dev.ok
	rm -rf .venvs/backends
	$(BIN)/python tests/support/install.py .venvs/backends/conda \
		jaeger-all-in-one=1.31 docker-compose=5 nodejs=22
	$(INSTALL) --target .venvs/backends/python rotel==0.0.1a15
	PATH="$(CURDIR)/.venvs/backends/conda/bin:$$PATH" npm install --silent --no-audit \
		--prefix .venvs/backends/node @grafana/lezer-logql@0.4.2 @grafana/lezer-traceql@1.0.0
	cd .venvs/backends && apt-get download -qq prometheus && dpkg -x prometheus_*.deb debian
	@touch $@

test-versions: test-on-3.11 test-on-3.12 test-on-3.13 test-on-3.14

# The integration tests that need no more than the "test" and "praisonai" groups.
ON_EVERY_PYTHON := $(addprefix tests/integrations/agents/test_praisonai_,example.py hooks.py)

# One whole environment for each Python: the oldest gets our lowest dependencies.
RESOLUTION := highest
test-on-3.11: RESOLUTION := lowest-direct
test-on-%: .venv/dev.ok
	rm -rf .venvs/$*
	$(BIN)/python tests/support/install.py $(CURDIR)/.venvs/python$* python=$*
	$(BIN)/uv venv --quiet --python .venvs/python$*/bin/python .venvs/$*
	$(BIN)/uv pip install --quiet --python .venvs/$* --resolution $(RESOLUTION) --editable .
	$(BIN)/uv pip install --quiet --python .venvs/$* --group test
	$(BIN)/uv pip install --quiet --python .venvs/$* --no-deps --group praisonai
	.venvs/$*/bin/$(PYTEST) --ignore tests/integrations --ignore tests/styles/test_typing.py
	.venvs/$*/bin/$(PYTEST) $(ON_EVERY_PYTHON)
