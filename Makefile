# Each target sets up what it needs. `make test PYTHON=python3.12` picks the interpreter.
PYTHON ?= python3
VERSION := $(shell $(PYTHON) -c 'import sys; print("%d.%d" % sys.version_info[:2])')
VENV ?= .venv-$(VERSION)
BIN := $(VENV)/bin

.PHONY: demo test test-libraries test-windows test-windows-quick lint docs bench clean
.PHONY: windows-ready windows-routines windows-processes windows-pymc windows-wheel
.PHONY: test-arm64 test-arm64-quick arm64-ready arm64-accuracy arm64-check arm64-pymc

demo: $(VENV)/.demo
	$(BIN)/python examples/logistic_regression.py

# Many tests start a process, which should not have to compile the source again.
test: $(VENV)/.test
	$(BIN)/python -m compileall -q src
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --dist worksteal $(TESTS)

# Python for Windows, under Wine. These are the tests in which code meets the system or a library.
WINDOWS ?= tools/windows
ON_WINDOWS = OPENBLAS_NUM_THREADS=1 $(WINDOWS) -m pytest -q -p no:cacheprovider

windows-ready:
	$(WINDOWS) --version

test-windows-quick: | windows-ready
	$(ON_WINDOWS) tests/systems/test_differences.py tests/systems/test_check.py \
		tests/reliability/test_concurrency.py::test_spawn \
		tests/reliability/test_failures.py::test_ctrl_c_stops_a_kernel_that_reads_the_updated_state

test-windows: test-windows-quick windows-routines windows-processes windows-pymc windows-wheel

windows-routines: | windows-ready
	$(ON_WINDOWS) tests/functions tests/printing tests/random tests/math/test_special.py \
		$(addprefix tests/linalg/test_,native.py sizes.py narrow_products.py) \
		$(addprefix tests/tensor/test_,fourier.py ordering.py)

windows-processes: | windows-ready
	$(ON_WINDOWS) $(addprefix tests/reliability/test_,cache.py concurrency.py failures.py pickles.py)

windows-pymc: | windows-ready
	WITH_PYMC=1 $(ON_WINDOWS) $(addprefix tests/modelling/test_,sampling.py mode.py) \
		tests/reliability/test_teams.py

windows-wheel: | windows-ready
	rm -rf build/windows
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir build/windows .
	$(WINDOWS) -m ensurepip
	$(WINDOWS) -m pip install --quiet --no-index --no-deps --no-compile \
		--target build/windows/installed build/windows/*.whl
	TENFOLD_FROM=$(CURDIR)/build/windows/installed $(ON_WINDOWS) tests/docs/test_pages.py -k README

# Python for ARM64 Linux, under QEMU, which takes about six times as long.
ARM64 ?= tools/arm64
ON_ARM64 = OPENBLAS_NUM_THREADS=1 $(ARM64) -m pytest -q -p no:cacheprovider

arm64-ready:
	$(ARM64) --version

test-arm64-quick: | arm64-ready
	$(ON_ARM64) tests/backend/test_every_routine.py tests/backend/test_neon.py \
		-k 'test_every_routine or object_format'

test-arm64: test-arm64-quick arm64-accuracy arm64-check arm64-pymc

arm64-accuracy: | arm64-ready
	$(ON_ARM64) tests/math/test_accuracy.py -k host
	$(ON_ARM64) tests/math/test_families.py -k 'stated_bound or rare_lanes'

arm64-check: | arm64-ready
	$(ON_ARM64) tests/systems/test_check.py -k sound_installation

arm64-pymc: | arm64-ready
	WITH_PYMC=1 $(ON_ARM64) tests/modelling/test_sampling.py -k posterior_and

# The libraries built on PyMC, on Python 3.12 or later. CausalPy has an environment to itself.
test-libraries:
	$(MAKE) with-libraries VENV=$(VENV)-libraries
	$(MAKE) with-causalpy VENV=$(VENV)-causalpy TESTS="-k causalpy"

with-%: $(VENV)/.%
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q tests/libraries $(TESTS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs
	$(BIN)/python -m sphinx -q -W -b html docs site

bench: $(VENV)/.bench
	$(BIN)/python -m compileall -q src
	$(BIN)/python benchmarks/run.py $(CASES)

clean:
	rm -rf .venv-* site dist build

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/.%
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
