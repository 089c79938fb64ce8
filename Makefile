# Needs only Python 3.11 or later, and make. Each target sets up what it uses.
PYTHON ?= python3
NEWEST_PYTHON ?= $(PYTHON)
VENV ?= .venv
BIN := $(VENV)/bin
# A strict editable install links each file, so it is redone when the list of files changes.
FILES := $(shell { cat pyproject.toml constraints.txt; ls *.py; \
	find actors cli environment learning protocol running studies testing tracing zoo -type f ! -name '*.pyc' | sort; } | cksum | cut -d' ' -f1)
PIP := python -m pip install --quiet --disable-pip-version-check
EDITABLE := --config-settings editable_mode=strict --editable
INSTALL := $(BIN)/$(PIP) --constraint constraints.txt $(EDITABLE)
PYTEST := pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
QUICK := not (long or slow or ray or browser or cluster)
STARTING_RAY := $(addprefix tests/actors/runtime/,placement/test_launcher.py placement/test_tenancy.py test_resources.py)

.PHONY: demo quick test lint docs versions lowest newest figures chaos bench

demo: $(VENV)/.comity-$(FILES)
	$(BIN)/comity demo

# The tests that need no Ray, browser or cluster, and take little time.
quick: $(VENV)/.dev-$(FILES)
	$(BIN)/$(PYTEST) -m '$(QUICK)'

test: $(VENV)/.dev-$(FILES)
	$(BIN)/$(PYTEST)

lint: $(VENV)/.dev-$(FILES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p comity
	$(BIN)/lint-imports
	cd tracing/viewer/page && npx --yes @biomejs/biome@2.6.12 check

# The manual, as a site in site/.
docs: $(VENV)/.dev-$(FILES)
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

versions: lowest newest

# With the lowest version of each library that pyproject.toml admits.
lowest:
	$(PYTHON) -m venv $(VENV)-$@
	sed -n '/^dependencies/,/^]/s/ *"\([^>]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml >$(VENV)-$@/pins.txt
	$(VENV)-$@/bin/$(PIP) --constraint $(VENV)-$@/pins.txt $(EDITABLE) '.[test]'
	$(VENV)-$@/bin/$(PYTEST) -m '$(QUICK)'
	$(VENV)-$@/bin/pytest $(STARTING_RAY)

# With the newest of each, under the Python that NEWEST_PYTHON names.
newest:
	$(NEWEST_PYTHON) -m venv $(VENV)-$@
	$(VENV)-$@/bin/$(PIP) --upgrade --upgrade-strategy eager $(EDITABLE) '.[test]'
	$(VENV)-$@/bin/$(PYTEST) -m '$(QUICK)'
	$(VENV)-$@/bin/pytest $(STARTING_RAY)

# Both models against their reference figures, over many seeds.
figures: $(VENV)/.dev-$(FILES)
	$(BIN)/pytest -m long

# A hundred kills on a three-node cluster. Needs Linux and root.
chaos: $(VENV)/.dev-$(FILES)
	$(BIN)/python tests/support/chaos.py --kills 100

bench: $(VENV)/.comity-$(FILES) $(VENV)-peers/.installed $(VENV)-mpi/.installed
	$(BIN)/python benchmarks/against_peers.py --peers $(VENV)-peers/bin/python
	$(BIN)/python benchmarks/gallery.py --peers $(VENV)-peers/bin/python
	$(BIN)/python benchmarks/scaling.py --mpi $(VENV)-mpi

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "comity needs Python 3.11 or later; set PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.comity-$(FILES): | $(BIN)/python
	$(INSTALL) .
	@rm -f $(VENV)/.comity-* && touch $@

$(VENV)/.dev-$(FILES): | $(BIN)/python
	$(INSTALL) '.[test,lint,docs]'
	@rm -f $(VENV)/.dev-* && touch $@ $(VENV)/.comity-$(FILES)

$(VENV)-peers/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)-peers
	$(VENV)-peers/bin/python -m pip install --quiet --upgrade 'pip>=25.1'
	$(VENV)-peers/bin/python -m pip install --quiet --group peers
	@touch $@

# Repast4Py is compiled, which takes a C++ compiler. It is installed without PyTorch.
$(VENV)-mpi/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)-mpi
	$(VENV)-mpi/bin/python -m pip install --quiet --upgrade 'pip>=25.1'
	$(VENV)-mpi/bin/python -m pip install --quiet --group mpi
	PATH="$(abspath $(VENV)-mpi)/bin:$$PATH" CC=mpicxx CXX=mpicxx \
		python -m pip install --quiet --no-deps --no-build-isolation repast4py==1.3.1
	@touch $@
