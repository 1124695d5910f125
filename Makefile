PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: demo test lint pytest

demo: .venv/installed
	"$(BIN)/beamscribe" demo

test: lint pytest

pytest: .venv/installed-test
	OMP_NUM_THREADS=1 "$(BIN)/pytest" -q --numprocesses 2 --dist worksteal

# mypy and import-linter find a package by its folder's name, and the checkout may have any.
lint: .venv/installed-test
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && ln -s "$(CURDIR)" "$$folder/beamscribe" && cd "$$folder" && \
		"$(BIN)/mypy" --config-file beamscribe/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" -p beamscribe && \
		"$(BIN)/lint-imports" beamscribe/pyproject.toml --no-cache

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | .venv/bin/pip
	"$(BIN)/pip" install --quiet --no-compile --constraint constraints.txt --editable .
	touch $@

# These are compiled from source, which `make -j2` does while the rest is installed.
.venv/wheels: constraints.txt | .venv/bin/pip
	"$(BIN)/pip" wheel --quiet --no-deps --constraint constraints.txt --wheel-dir $@ meeteval pesq
	touch $@

.venv/installed-test: .venv/installed .venv/wheels
	"$(BIN)/pip" install --quiet --no-compile --find-links .venv/wheels --constraint constraints.txt --editable ".[test,pretrained,cluster,server,quality]"
	touch $@
