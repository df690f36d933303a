PYTHON ?= python3
BIN := .venv/bin
DATA ?= ../shared/data

# PostgreSQL refuses root, and the user it then runs as may not reach this folder.
export SERVERS ?= $(if $(filter 0,$(shell id -u)),/opt/mindx-servers,.servers)

# Python compiles what is imported, once. That is a fraction of what pip would compile.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable

.PHONY: install demo test test-long cluster-install cluster-test kind-test bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt $(wildcard docker/*)
	$(PYTHON) -m venv .venv
	$(INSTALL) '.[dev]'
	touch $@

demo: install
	$(BIN)/mindx run demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/cluster -m "not long"

test-long: install
	$(BIN)/pytest --numprocesses 2 --ignore tests/cluster -m long

cluster-install: install $(SERVERS)/installed .image/installed

cluster-test: cluster-install
	@command -v chromium >/dev/null || { echo "cluster-test needs chromium."; exit 2; }
	$(SERVERS)/bin/helm lint --strict charts/mindx
	$(SERVERS)/bin/shellcheck .ci/run tests/kind/run.sh
	$(SERVERS)/bin/actionlint .github/workflows/*
	$(BIN)/pytest --numprocesses 2 --dist loadfile tests/cluster

$(SERVERS)/installed: tests/cluster/servers.txt
	@command -v micromamba >/dev/null || { echo "cluster-test needs micromamba."; exit 2; }
	micromamba create --yes --quiet --prefix $(abspath $(SERVERS)) --channel conda-forge --file $<
	touch $@

# What the Dockerfile installs, and no more.
.image/installed: docker/requirements.txt
	$(PYTHON) -m venv --clear .image
	.image/bin/pip install --quiet --requirement $<
	touch $@

kind-test:
	tests/kind/run.sh

bench: install
	$(INSTALL) '.[bench]'
	$(BIN)/python -m benchmarks --shared "$(DATA)" $(GROUPS)
