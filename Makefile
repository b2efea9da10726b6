# Each target builds the virtual environment that it needs.
PYTHON ?= python3
BIN := .venv/bin
# Most of what is installed is never imported, and Python compiles the rest on first use.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check --constraint requirements.txt

# The tests start many processes, which would each compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: .venv/has-product
	$(BIN)/adjudica demo $(ARGS)

test: .venv/has-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

.venv/has-product: pyproject.toml requirements.txt
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'Adjudica needs Python 3.11 or newer: make PYTHON=python3.11')"
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/has-%: .venv/has-product
	$(INSTALL) --editable ".[$*]"
	touch $@
