PYTHON ?= python3
BIN := .venv/bin

.PHONY: install serve demo test lint format check-wheel

install: .venv/.installed  ## Put the `forgetd` command at .venv/bin/forgetd

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "forgetd needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[worker]'
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[worker,dev]'
	touch $@

serve: install  ## Run the service on this machine, with no settings
	$(BIN)/forgetd serve $(ARGS)

demo: install  ## Run the main job on invented people
	$(BIN)/forgetd demo

test: .venv/.installed-dev  ## Run every test, on real Postgres and Redis
	$(BIN)/pytest $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: .venv/.installed-dev
	$(BIN)/ruff check --fix --quiet .
	$(BIN)/ruff format .

check-wheel: .venv/.installed-dev  ## Serve a request from a wheel installed outside the checkout
	$(BIN)/pytest tests/packaging
