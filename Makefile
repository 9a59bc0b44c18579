PYTHON ?= python3
OF ?= api
VENV := .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
COMPILE := $(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
# tests/support/scheduling.py orders and groups the files. Helm runs at a lower priority than its
# parent, so without `nice` the tests that poll for it would starve it.
PYTEST := nice -n 18 $(BIN)/pytest --dist loadgroup --no-loadscope-reorder
# Slow tests wait for other processes half of the time, so four at once suit two cores.
WORKERS ?= 4
# Each test worker, and each process that a test starts, would compile its modules again.
unexport PYTHONDONTWRITEBYTECODE
WEB := $(BIN)/python -m app.web_build
WEB_IF_POSSIBLE := $(WEB) build || echo "Serving the API anyway. To try again: make web" >&2

.PHONY: run demo web test test-fast test-full chaos bench lint format schema database baseline lock

run: $(VENV)/.runtime ## Serve; pass flags as ARGS="--port 9000"
	@$(WEB_IF_POSSIBLE)
	@exec $(BIN)/fleetgraph serve $(ARGS)

demo: $(VENV)/.runtime ## Serve, with a real cluster to explore
	@$(WEB_IF_POSSIBLE)
	@exec $(BIN)/fleetgraph serve --demo $(ARGS)

web: $(VENV)/.runtime ## Build the dashboard and GraphiQL, if their sources have changed
	@$(WEB) build

test: $(VENV)/.dev ## Everything but the longest lab scenarios
	@$(WEB) build
	$(PYTEST) --numprocesses $(WORKERS) $(ARGS)

test-fast: $(VENV)/.dev ## The tests that need no cluster
	$(PYTEST) --numprocesses 3 -m "not slow and not full" $(ARGS)

test-full: test ## Every test
	$(PYTEST) --numprocesses 2 -m full $(ARGS)

chaos: $(VENV)/.dev ## Break a running fleet at full size, and print the figures
	$(PYTEST) --numprocesses 2 --chaos -m "" --timeout 3600 tests/system/chaos $(ARGS)

bench: $(VENV)/.runtime ## Measure; OF is api, apply, paging, status, search, fleet, rollout, startup or proxy, and ARGS="--help" lists options
	@$(BIN)/python -m benchmarks.$(OF) $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cd examples/admission-plugin && ../../$(BIN)/mypy --strict --cache-dir ../../.mypy_cache/example *.py
	$(BIN)/lint-imports
	$(BIN)/fleetgraph schema | diff -u schema/schema.graphql - || { echo "Run: make schema"; exit 1; }
	$(WEB) run lint typecheck lint:peers

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(WEB) run format

schema: $(VENV)/.runtime ## Rewrite the committed SDL
	$(BIN)/fleetgraph schema > $(VENV)/schema.graphql && mv $(VENV)/schema.graphql schema/

database: $(VENV)/.dev ## Record this version's database for the tests, unless it has one
	$(BIN)/python -m tests.support.released_database.recording

baseline: database schema ## At a release: record what later versions must not break
	$(BIN)/python -m tests.support.release_baseline

lock: $(UV) ## Rewrite the lock files after a change to pyproject.toml
	$(COMPILE) pyproject.toml --extra dev --extra traces -o requirements/dev.txt
	$(COMPILE) pyproject.toml --extra traces -c requirements/dev.txt -o requirements/runtime.txt

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fleetgraph needs Python 3.11 or newer: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check uv==0.13.15

# Without compiled bytecode the Google SDK takes over ten seconds to import.
$(VENV)/.runtime $(VENV)/.dev: $(VENV)/.%: requirements/%.txt pyproject.toml | $(UV)
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode -r $< -e .
	@$(BIN)/python -m compileall -q adapters app entities resolvers schema services
	@touch $@
