PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
PIP := $(BIN)/python -m pip install -qq --disable-pip-version-check
LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --custom-compile-command "make lock"
RELEASE := 36993ac
BIOME_VERSION := 2.6.9
BIOME := .venv/biome-$(BIOME_VERSION)
OIDC_PROVIDER_VERSION := 8.8.1
OIDC_PROVIDER := .venv/oidc-provider/installed-$(OIDC_PROVIDER_VERSION)
NPM := npm install --no-save --no-audit --no-fund --ignore-scripts

ON_BOTH_DATABASES := tests/windows/diagnosis tests/windows/engine tests/windows/operations tests/windows/promises

# Or each process that a test starts would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check wheel bench lock

demo: .venv/installed
	TWMONITOR_DEMO_HOME="$${TWMONITOR_DEMO_HOME:-.demo}" exec $(BIN)/twmonitor up --demo --port $(PORT)

test: .venv/installed-dev $(if $(shell command -v npm),$(OIDC_PROVIDER))
	$(BIN)/pytest --numprocesses 4 --dist worksteal
	$(BIN)/pytest --numprocesses 2 --dist worksteal --postgres --histories 10 $(ON_BOTH_DATABASES)

check: .venv/installed-dev $(BIOME)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIOME)/node_modules/.bin/biome lint --error-on-warnings
	export TWMONITOR_HOME=.venv/home TWMONITOR_DATABASE_URL= && $(BIN)/mypy && $(BIN)/python manage.py makemigrations --check --dry-run

# Builds dist/*.whl and runs its demo. The dependencies come from .venv by a .pth file, which Python does not follow on
# to the editable install's own, so nothing of the checkout is in reach.
wheel: .venv/installed
	rm -rf dist .venv/wheel
	$(BIN)/python -m pip wheel -qq --disable-pip-version-check --no-deps --wheel-dir dist .
	$(BIN)/python -m venv --without-pip .venv/wheel
	$(BIN)/python -m pip --python .venv/wheel install -qq --disable-pip-version-check --no-deps dist/*.whl
	echo "$(CURDIR)"/.venv/lib/python3*/site-packages > "$$(echo .venv/wheel/lib/python3*)/site-packages/dependencies.pth"
	$(BIN)/python .ci/try_install.py .venv/wheel/bin/twmonitor

# Measures a copy installed as users would install it, with compiled bytecode. ONLY=release sets it against the release.
bench: .venv/installed-dev $(if $(filter release,$(ONLY)),.venv/release/installed-$(RELEASE))
	test -x .venv/bench/bin/pip || $(PYTHON) -m venv .venv/bench
	.venv/bench/bin/pip install -qq --constraint requirements-dev.txt '.[azure]'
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

.venv/release/installed-$(RELEASE):
	$(PYTHON) -m venv --clear $(@D)
	git archive --prefix source/ $(RELEASE) | tar --extract --directory $(@D)
	$(@D)/bin/pip install -qq --no-deps --requirement $(@D)/source/requirements.txt $(@D)/source
	@touch $@

$(BIOME)/installed:
	$(NPM) --prefix $(BIOME) @biomejs/biome@$(BIOME_VERSION)
	@touch $@

$(OIDC_PROVIDER):
	$(NPM) --prefix $(@D) oidc-provider@$(OIDC_PROVIDER_VERSION)
	@touch $@
