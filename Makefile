PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
# Where torch's CPU build is: PyTorch's own index, or a mirror's URL. Set it empty to leave the choice to pip.
TORCH_INDEX ?= pytorch
# The newest Python for which the oldest torch is built.
NEWEST_PYTHON ?= python3.14
NEWEST_VENV ?= build/venv-newest
BIN = $(VENV)/bin
IN_PARALLEL = -n auto --maxprocesses 4 --dist loadfile
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check -c $(CONSTRAINTS)

# What depends most on the versions of Python and torch.
QUICK_TESTS = tests/runner tests/numerics/test_operations.py tests/grading/test_samples.py \
	tests/fuzzing/test_real_sizes.py::test_the_candidates_own_numbers_and_branches_are_aimed_at \
	-k 'not needs_no_fork and not both_functions'

.PHONY: demo test test-slow test-quick test-newest lint docs

# The second command must end with status 1: its solutions are wrong.
demo: $(VENV)/.installed
	$(BIN)/foldspec fuzz examples/head_right.py examples/buckets_right.py
	$(BIN)/foldspec fuzz examples/head_wrong.py examples/buckets_wrong.py; test $$? -eq 1

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q -rfEs $(IN_PARALLEL) -m 'not slow'

test-slow: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q -rfEs $(IN_PARALLEL) -m slow

test-quick: $(VENV)/.installed
	$(BIN)/python -m pytest -q -rfEs $(QUICK_TESTS)

test-newest:
	$(MAKE) test-quick PYTHON=$(NEWEST_PYTHON) VENV=$(NEWEST_VENV) CONSTRAINTS=tools/oldest-torch.txt

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.installed
	$(BIN)/python -m tools.pages

$(VENV)/.installed: pyproject.toml $(CONSTRAINTS)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "foldspec needs Python 3.11 or later, and $(PYTHON) is $$($(PYTHON) -V 2>&1 | grep ^Python || echo missing)."; \
		echo "Name another, as in: make demo PYTHON=python3.12"; exit 1; } >&2
	$(PYTHON) -m tools.environment $(VENV) $(CONSTRAINTS) '$(TORCH_INDEX)'
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(INSTALL) -e '.[dev,models]'
	touch $@
