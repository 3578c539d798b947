# Each target installs what it needs in .venv, with the interpreter that .python-version names.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VERSION_CHECK := -c 'import sys; sys.exit(not sys.version.startswith("$(PYTHON_VERSION)."))' 2>/dev/null
BIN := .venv/bin
# Python compiles a module on its first import, and most of the installed ones are never imported.
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile --only-binary :all:
LOCK := $(BIN)/uv pip compile --quiet --upgrade --python-version $(PYTHON_VERSION) --python-platform linux \
	--no-header --no-annotate pyproject.toml
# Forces a rebuild when .venv is absent or belongs to another Python version.
STALE_VENV := $(shell $(BIN)/python $(VERSION_CHECK) || echo force)
export ORT_DISABLE_TELEMETRY := 1
# The tests start hundreds of processes, and each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-training check train lock force

run: .venv/.runtime
	$(BIN)/limbal serve $(ARGS)

test: .venv/.dev
	$(BIN)/pytest --ignore tests/training $(ARGS)

test-training: .venv/.train
	$(BIN)/pytest tests/training $(ARGS)

check: .venv/.train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Both weight sets, from the data sets under LIMBAL_DATA.
train: .venv/.train
	$(BIN)/python -m training --recipe open --work work/released --out models/open $(ARGS)
	$(BIN)/python -m training.iris_code --recipe open --work work/released --models models/open
	$(BIN)/python -m training.verdict --recipe open --work work/released --models models/open
	$(BIN)/python -m training --recipe research --fine-tune models/open --work work/released --out models/research $(ARGS)
	$(BIN)/python -m training.iris_code --recipe research --work work/released --models models/research
	$(BIN)/python -m training.verdict --recipe research --work work/released --models models/research

lock: .venv/.created
	$(INSTALL) uv
	$(LOCK) -o requirements.txt
	$(LOCK) --extra dev -c requirements.txt -o requirements-dev.txt

.venv/.created: $(STALE_VENV)
	@$(PYTHON) $(VERSION_CHECK) || { echo "Limbal needs Python $(PYTHON_VERSION): install $(PYTHON), or pass PYTHON=/path/to/it." >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/.runtime: .venv/.created pyproject.toml requirements.txt
	$(INSTALL) -c requirements.txt -e .
	touch $@

.venv/.dev: .venv/.runtime requirements-dev.txt
	$(INSTALL) -r requirements-dev.txt
	touch $@

.venv/.train: .venv/.dev requirements-train.txt
	$(INSTALL) -c requirements-dev.txt -r requirements-train.txt
	touch $@
