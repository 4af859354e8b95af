# `make run` and `make test` install what they need: packages into .venv, programs into .tools, Chromium by apt.

PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
INSTALLED := .venv/installed
JOBS ?= 2
BENCHMARKS ?= reading latency effect throughput commands dags dashboard lopsided runs metrics planted_faults rules loads

.PHONY: run setup tools test lint format bench pins check-pins soak chaos-loads test-airflow2

run: setup
	@exec $(BIN)/feedgate up --demo $(ARGS)

setup: $(INSTALLED)

tools: setup
	$(BIN)/python -m tests.support.programs

test: tools
	$(BIN)/python -m pytest --numprocesses $(JOBS) --dist loadgroup $(ARGS)

# Outside CI. Airflow 2 cannot share an environment with Airflow 3, so it gets its own.
test-airflow2: setup
	$(BIN)/uv venv --quiet --allow-existing --python 3.11 .tools/airflow2
	$(BIN)/uv pip install --quiet --python .tools/airflow2/bin/python apache-airflow==2.11.2
	TEST_AIRFLOW2="$(CURDIR)/.tools/airflow2" $(BIN)/python -m pytest tests/runs/test_control.py tests/runs/test_mwaa.py $(ARGS)

lint: setup check-pins
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: tools
	@status=0; for name in $(BENCHMARKS); do \
		echo "== $$name"; $(BIN)/python -m benchmarks.$$name $(ARGS) || status=1; done; exit $$status

# Kills workers at random while files arrive, on both stores. It takes about ten minutes.
soak: tools
	$(BIN)/python -m benchmarks.soak $(ARGS)

# Kills a worker in each stage of a load, in real Airflow. It takes a few minutes.
chaos-loads: tools
	$(BIN)/python -m benchmarks.loads_chaos

# The burst on CeleryExecutor, with the services of deploy/compose.yaml as plain processes. CI does not run it.
.PHONY: bench-celery
bench-celery: tools
	PATH="$(CURDIR)/$(BIN):$$PATH" UV_PYTHON=$(BIN)/python sh deploy/install.sh .tools/celery
	$(BIN)/python -m benchmarks.cluster $(ARGS)

$(BIN)/uv:
	@test -n "$(PYTHON)" || { echo "Feedgate needs Python 3.11 or later. Install it, or set PYTHON." >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check "$$(grep '^uv==' requirements-dev.txt)"

$(INSTALLED): pyproject.toml requirements-dev.txt | $(BIN)/uv
	@echo "Installing into .venv"
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirements requirements-dev.txt
	$(BIN)/python -m compileall -q lib
	@touch $@

# Pins into the folder $(1). uv keeps each pin that it finds there and that still fits, so a new release
# changes nothing until `make pins ARGS=--upgrade`. The dashboard's pins are a subset of the others.
COMPILE := $(BIN)/uv pip compile - --quiet --universal --python $(BIN)/python --python-version 3.11 \
	--no-annotate --custom-compile-command "make pins"
pin = echo "-e .[airflow,dev]" | $(COMPILE) $(2) --output-file $(1)/requirements-dev.txt \
	&& cp $(1)/requirements-dev.txt $(1)/requirements.txt \
	&& echo "-e ." | $(COMPILE) --output-file $(1)/requirements.txt

pins: | $(BIN)/uv
	@$(call pin,.,$(ARGS))

check-pins: | $(BIN)/uv
	@fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && cp requirements-dev.txt "$$fresh" \
	&& $(call pin,"$$fresh") && for name in requirements.txt requirements-dev.txt; do \
		diff $$name "$$fresh/$$name" || { echo "$$name is stale. Run: make pins" >&2; exit 1; }; done
