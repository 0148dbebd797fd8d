# `make` lists the targets. Each installs what it needs into .venv, or for the real compiler into .oracle.
PYTHON ?= python3
PORT ?=
VERSION ?= 0.1.15
SEED ?= $(shell date +%s)
COUNT ?= 1000
KINDS ?=
ADD ?=

BIN := $(CURDIR)/.venv/bin
ORACLE := .oracle/$(VERSION)
PYTEST_ON_ALL_CORES := "$(BIN)/pytest" --quiet --numprocesses auto --dist worksteal --ignore tests/browser
# Notebooks start their kernel as plain `python`.
export PATH := $(BIN):$(PATH)
# A crash in the model is an error here, not an "unknown".
export TILEMODEL_RAISE_FAULTS := 1
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: help serve book lab lint quick test refresh oracle bench installed pins

help:
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 12

serve: book ## build the book and serve it on loopback (PORT=8000)
	"$(BIN)/python" -m book.tools.serve $(if $(PORT),--port $(PORT))

book: .venv/ready ## build the book into _build/html, with warnings as errors
	"$(BIN)/python" -m book.tools.build

lab: .venv/ready ## open the first chapter in JupyterLab
	"$(BIN)/jupyter" trust book/*.ipynb
	"$(BIN)/jupyter" lab --ip=127.0.0.1 $(if $(PORT),--port $(PORT)) $(if $(filter 0,$(shell id -u)),--allow-root) \
		--LabApp.default_url=/lab/tree/compiler.ipynb book

lint: .venv/ready ## ruff, mypy and import-linter
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check --quiet .
	"$(BIN)/mypy" --strict
	"$(BIN)/lint-imports"

quick: lint ## lint, and the tests that need no browser or book, with a sample of each long sweep
	TILEMODEL_SAMPLE=20 $(PYTEST_ON_ALL_CORES) --ignore tests/book

test: lint ## lint, the book's build, every test, and strict nbval on every notebook
	"$(BIN)/python" -m book.tools.build
	$(PYTEST_ON_ALL_CORES)
	"$(BIN)/pytest" --quiet tests/browser
	"$(BIN)/pytest" --quiet --nbval --nbval-current-env book/*.ipynb

refresh: .venv/ready ## derive the figures and cases from the corpora, and run every notebook again
	"$(BIN)/python" -m tests.oracle.agreement
	"$(BIN)/python" -m tests.book.cases
	"$(BIN)/python" -m book.tools.speed
	"$(BIN)/python" -m book.tools.errors
	"$(BIN)/python" -m book.tools.refresh

oracle: $(ORACLE)/ready ## compare with the real compiler on fresh inputs (VERSION, SEED, COUNT, KINDS, ADD=1)
	$(ORACLE)/bin/python -m tests.oracle.live $(KINDS) --seed $(SEED) --count $(COUNT) $(if $(ADD),--add)
	$(if $(KINDS),,$(ORACLE)/bin/python -m tests.oracle.excerpts $(if $(ADD),--write))
	$(if $(KINDS),,$(ORACLE)/bin/python -m tests.oracle.api_table $(if $(ADD),--write))
	$(if $(KINDS),,$(ORACLE)/bin/python -m tests.oracle.checks)
	$(if $(KINDS),,$(ORACLE)/bin/python -m tests.oracle.checks.examples)
	$(if $(KINDS),,$(ORACLE)/bin/python -m tests.oracle.nvcc --seed $(SEED))
	$(if $(KINDS),,$(ORACLE)/bin/python -m tests.oracle.autotuner)

bench: .venv/ready $(ORACLE)/ready ## measure speed beside the real thing (SAVE=1 writes book/speed.json; CHECKOUT)
	$(ORACLE)/bin/pip install --quiet nvidia-matmul-heuristics==0.1.0.27
	"$(BIN)/python" -m compileall -q tilemodel
	$(ORACLE)/bin/python -m tests.benchmarks.ratios $(if $(SAVE),--save) $(if $(CHECKOUT),--checkout "$(CHECKOUT)")

installed: .venv/ready ## install from a wheel and from git, outside the checkout, and run every command (PYTHONS)
	"$(BIN)/python" -m tests.installed $(PYTHONS)

pins: .venv/ready ## compile requirements.txt again from pyproject.toml
	"$(BIN)/pip" install --quiet uv
	"$(BIN)/uv" pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file requirements.txt pyproject.toml

.venv/ready: requirements.txt pyproject.toml
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	"$(BIN)/pip" install --quiet --requirement requirements.txt
	"$(BIN)/pip" install --quiet --no-deps --editable .
	"$(BIN)/python" -m compileall -q tilemodel
	touch $@

# torch goes first and pinned, so that tilelang does not pull in a newer one of several gigabytes.
.oracle/%/ready:
	$(PYTHON) -m venv .oracle/$*
	.oracle/$*/bin/pip install --quiet torch==2.13.0
	.oracle/$*/bin/pip install --quiet tilelang==$* charset-normalizer
	touch $@
