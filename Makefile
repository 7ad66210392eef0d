PYTHON ?= python3
BIN := .venv/bin
# Or each of the processes that the tests start would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench demo docs soak test test-autogluon lint

demo: .venv/.installed
	$(BIN)/aide data_dir=example_tasks/house_prices goal="Predict the sales price for each house" eval="RMSE between log-prices"

test: .venv/.dev-installed
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadfile

# In the environment that .ci/run makes: the generator panel, and the reading of tables on pandas 2.
test-autogluon:
	.venv/autogluon/bin/pytest -q -n auto --maxprocesses 8 --dist loadfile -m "" tests/experiment/test_panel.py \
		tests/tasks/test_cells.py tests/tasks/test_tables.py tests/tasks/test_inference.py tests/tasks/test_splits.py

# Full disks; then the long run, first with faults planted, to show that each check can fail.
soak: .venv/.dev-installed
	$(BIN)/pytest -q -n auto -m soak tests/test_faults.py
	$(BIN)/python tests/soak.py --sabotage --nodes 200 --kills 2
	$(BIN)/python tests/soak.py

docs: .venv/.installed
	$(BIN)/python -m aide_tree.config.manual > docs/configuration.md

# Needs the torch and ui extras, and chromium. AIDEML is a virtual environment that has aideml.
bench: .venv/.dev-installed
	@$(BIN)/python -m benchmarks.speed $(if $(AIDEML),--aideml $(AIDEML)) $(SECTIONS)

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@ .venv/.installed
