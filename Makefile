# Needs only Python 3.11 or later, and make. Each target sets up what it uses.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A strict editable install links each file, so it is redone when the list of files changes.
FILES := $(shell { cat pyproject.toml constraints.txt; ls *.py; \
	find actors cli environment learning protocol running studies testing tracing zoo -type f ! -name '*.pyc' | sort; } | cksum | cut -d' ' -f1)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check \
	--constraint constraints.txt --config-settings editable_mode=strict --editable

.PHONY: demo test lint figures chaos bench

demo: $(VENV)/.comity-$(FILES)
	$(BIN)/comity demo

test: $(VENV)/.dev-$(FILES)
	$(BIN)/pytest

lint: $(VENV)/.dev-$(FILES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p comity
	$(BIN)/lint-imports

# Both models against their reference figures, over many seeds.
figures: $(VENV)/.dev-$(FILES)
	$(BIN)/pytest -m long

# A hundred kills on a three-node cluster. Needs Linux and root.
chaos: $(VENV)/.dev-$(FILES)
	$(BIN)/python tests/support/chaos.py --kills 100

bench: $(VENV)/.comity-$(FILES) $(VENV)-peers/.installed
	$(BIN)/python benchmarks/against_peers.py --peers $(VENV)-peers/bin/python

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "comity needs Python 3.11 or later; set PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.comity-$(FILES): | $(BIN)/python
	$(INSTALL) .
	@rm -f $(VENV)/.comity-* && touch $@

$(VENV)/.dev-$(FILES): | $(BIN)/python
	$(INSTALL) '.[test,lint]'
	@rm -f $(VENV)/.dev-* && touch $@ $(VENV)/.comity-$(FILES)

$(VENV)-peers/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)-peers
	$(VENV)-peers/bin/python -m pip install --quiet --upgrade 'pip>=25.1'
	$(VENV)-peers/bin/python -m pip install --quiet --group peers
	@touch $@
