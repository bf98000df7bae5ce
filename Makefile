# The Python that .python-version names, or else python3. That one is looked up outside this folder,
# where a version manager would insist on the file.
WHERE := -c 'import sys; print(sys.executable)'
PYTHON ?= $(shell python$$(cat .python-version) $(WHERE) 2>/dev/null || (cd / && python3 $(WHERE)))
VENV ?= .venv
# psds needs a C compiler, and scaper needs SoX with its headers too.
EXTRAS ?= dev
BIN := $(VENV)/bin
# uv does the same several times sooner.
INSTALL := $(if $(shell command -v uv),uv pip install $(if $(PYTHONDONTWRITEBYTECODE),--compile-bytecode) --python $(BIN)/python,$(BIN)/pip install)
VERSION := $(shell "$(PYTHON)" -c 'import sysconfig; print(sysconfig.get_python_version())')
INSTALLED := $(VENV)/.installed-$(VERSION)-$(EXTRAS)

.PHONY: demo test lint install

demo: install
	$(BIN)/seqsed demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

install: $(INSTALLED)

# An environment that another Python made cannot be updated, so it is made anew.
$(INSTALLED): pyproject.toml constraints.txt
	"$(PYTHON)" -m venv $(if $(filter-out %/python$(VERSION),$(wildcard $(VENV)/lib/python3.*)),--clear) $(VENV)
	$(INSTALL) --quiet --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci --silent
