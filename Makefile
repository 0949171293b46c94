PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
PIP := $(BIN)/python -m pip install -qq --disable-pip-version-check
LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --custom-compile-command "make lock"

ON_BOTH_DATABASES := tests/windows/diagnosis tests/windows/engine tests/windows/operations tests/windows/promises

.PHONY: demo test check bench lock

demo: .venv/installed
	TWMONITOR_DEMO_HOME="$${TWMONITOR_DEMO_HOME:-.demo}" exec $(BIN)/twmonitor up --demo --port $(PORT)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist worksteal
	$(BIN)/pytest --numprocesses 2 --dist worksteal --postgres $(ON_BOTH_DATABASES)

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	export TWMONITOR_HOME=.venv/home TWMONITOR_DATABASE_URL= && $(BIN)/mypy && $(BIN)/python manage.py makemigrations --check --dry-run

# Measures a copy installed as users would install it, with compiled bytecode.
bench: .venv/installed-dev
	test -x .venv/bench/bin/pip || $(PYTHON) -m venv .venv/bench
	.venv/bench/bin/pip install -qq --no-deps --requirement requirements.txt
	.venv/bench/bin/pip install -qq --no-deps --force-reinstall .
	PRODUCT_PYTHON="$(CURDIR)/.venv/bench/bin/python" $(BIN)/python -m benchmarks $(ONLY)

lock: .venv/installed-dev
	$(LOCK) --output-file requirements.txt
	$(LOCK) --extra dev --extra azure --constraints requirements.txt --output-file requirements-dev.txt

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "twmonitor needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) --no-deps --requirement requirements.txt --editable .
	@touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(PIP) --no-deps --requirement requirements-dev.txt
	@touch $@
