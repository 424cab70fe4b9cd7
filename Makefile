# Paths are relative, so the checkout may be in a folder whose name has a space.
PYTHON ?= python3
RUN = .venv/bin/python -m
OLDEST = .venv/oldest

.PHONY: tag demo test test-slow test-oldest lint install postgres browser faketime

demo: install
	$(RUN) pagebandit demo

# The tests often wait for a service, so three at a time keep two cores busy.
test: install .venv/test.done browser faketime
	$(RUN) pytest -q -n 3 --dist loadfile

test-slow: install .venv/test.done browser tests/frameworks/node_modules
	@sh scripts/install.sh slow
	$(RUN) pytest -q -m slow

# The demo, and the tests of what it does not use, on the lowest allowed version of each dependency.
test-oldest: install
	$(RUN) uv venv --quiet --clear --python .venv/bin/python $(OLDEST)
	$(RUN) uv pip install --quiet --python $(OLDEST) --resolution lowest-direct --editable ".[parquet]"
	$(RUN) uv pip install --quiet --python $(OLDEST) httpx hypothesis psutil pytest
	$(OLDEST)/bin/python -m pytest -q -m "" tests/cli/test_demo.py tests/cli/test_going_live.py \
		tests/store/files/test_tables.py tests/service/visitors/test_visitors.py tests/store/postgres/test_connecting.py

tag:
	sh scripts/build_tag.sh

lint: .venv/test.done
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	.venv/bin/lint-imports

install: .venv/run.done postgres

postgres: .venv/run.done
	@sh scripts/install.sh postgres

browser faketime:
	@sh scripts/install.sh $@

.venv/uv.done:
	@sh scripts/install.sh python "$(PYTHON)"
	$(RUN) pip install --quiet uv
	@touch $@

.venv/run.done: .venv/uv.done pyproject.toml
	$(RUN) uv pip install --quiet --compile-bytecode --python .venv/bin/python --editable ".[parquet]"
	@touch $@

.venv/test.done: .venv/run.done
	$(RUN) uv pip install --quiet --compile-bytecode --python .venv/bin/python --editable ".[test]"
	@touch $@

tests/frameworks/node_modules: tests/frameworks/package.json
	cd tests/frameworks && npm install --no-audit --no-fund
	@touch $@
