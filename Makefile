PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
TORCH := torch==2.15.0
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint requirements.txt

.PHONY: setup setup-dev run test test-services bench pins

setup: $(VENV)/installed
setup-dev: $(VENV)/installed-dev

# pip installs torch, so that it takes the build (CPU or CUDA) that this machine is set up for.
$(VENV)/installed: requirements.txt pyproject.toml Makefile
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 15) and sys.exit("recmill needs Python 3.15 or newer: make PYTHON=python3.15")'
	@$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2> /dev/null || $(PYTHON) -m venv --clear $(VENV)
	$(BIN)/pip install --quiet $(TORCH) $$(grep '^uv==' requirements.txt)
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q pipeline flows
	touch $@

# scikit-surprise has no wheel for Python 3.15, so this step needs a C compiler.
$(VENV)/installed-dev: $(VENV)/installed
	$(INSTALL) --editable . --requirement pyproject.toml --all-extras
	touch $@

run: setup
	@$(BIN)/recmill run
	@echo
	@$(BIN)/recmill recommend --user 600

test: setup-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest -n 2 --dist worksteal --ignore tests/services -m "not slow"

# Needs Java 17, PostgreSQL's server programs, SeaweedFS, nginx 1.29.7 or newer, Chromium, the
# package index and the Hugging Face hub. It also runs the slow tests, which `test` leaves out.
test-services: setup-dev
	$(BIN)/pytest -n 2 --dist worksteal tests/services
	$(BIN)/pytest -n 2 --dist worksteal --ignore tests/services -m slow

# Races the peers, which it installs in .peers/. It takes over an hour; RACES="als ease" picks some.
# The peers run on Python 3.11, or on the version or path in RECMILL_PEER_PYTHON.
bench: setup-dev
	$(BIN)/python -m benchmarks.race $(RACES)

# Rewrite the exact pins from the ranges in pyproject.toml. torch and CUDA are left to pip.
pins:
	echo '$(TORCH)' | $(BIN)/uv pip compile pyproject.toml --constraint - --all-extras --universal \
		--python-version 3.15 --no-header --no-annotate --quiet \
		| awk '/^nvidia-ml-py==/ || !/^(torch|triton|cuda-.*|nvidia-.*)==/' > requirements.txt
