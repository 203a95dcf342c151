# The front door. Each target installs what it lacks; CMake does the building.
PREFIX ?= $(HOME)/.local
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
SEED ?= 1
FUZZ_SECONDS ?= 600
# The system's Python is built with optimisation, which one from pyenv usually is not.
BASE_PYTHON ?= $(shell /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
                 2>/dev/null && echo /usr/bin/)python3

BUILD_PACKAGES = gcc libc6-dev cmake ninja-build libcivetweb-dev libcsv-dev libev-dev \
                 libhwloc-dev libjansson-dev libnanopb-dev libncurses-dev libpcre2-dev \
                 libsqlite3-dev libutf8proc-dev libyaml-dev python3
TEST_PACKAGES = e2fsprogs faketime g++ git groff-base libcmocka-dev pkg-config tmux zsh
CLANG_PACKAGES = clang clang-format clang-tidy libclang-rt-dev
PEER_PACKAGES = iproute2 parallel task-spooler
# Large, or servers: `make test` skips what needs one of these, and `make test-all` installs them.
HEAVY_PACKAGES = chromium dh-autoreconf dpkg-dev iproute2 munge openssh-client openssh-server \
                 python3-torch slurm-client slurmctld slurmd

export BERTH_BUILD = $(abspath $(BUILD))
PYTHON = .venv/bin/python
PIP_INSTALL = -m pip install --quiet --disable-pip-version-check
PIP = $(PYTHON) $(PIP_INSTALL)
# The tests mostly wait, so they need more workers than there are cores.
QUICK_TESTS = $(PYTHON) -m pytest -q -m "not slow" --dist worksteal \
              -n $$(( $(JOBS) < 4 ? 2 * $(JOBS) + 1 : 8 ))
# Long tests are handed out one at a time, in the order that tests/conftest.py gives them.
IN_PARALLEL = --maxschedchunk 1 -n $$(( $(JOBS) < 4 ? 2 * $(JOBS) : 8 ))
# PyTorch has an environment of its own, and stand-ins for NVIDIA's runtime libraries.
TORCH_ENV = .venv/torch
TORCH_PIP = $(TORCH_ENV)/bin/python $(PIP_INSTALL)
# The oldest releases of Dask and Ray that berth allows have one too.
OLDEST_ENV = .venv/oldest
OLDEST_TESTS = tests/engines/test_ray.py \
               $(filter-out %_parity.py,$(wildcard tests/engines/test_dask_*.py))
UNIT_TESTS = ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

.PHONY: all demo install test-build engines linters heavy-packages packages test test-slow \
        test-alone test-oldest test-all test-gpu torch-runtime test-torch hardware-kit test-kit \
        sanitize lint chaos fuzz fuzz-fixed bench clean
.NOTPARALLEL:

all:
	@scripts/install-packages $(BUILD_PACKAGES)
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD) -j $(JOBS)

demo: all
	@scripts/demo

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

.venv/ready: tests/requirements.txt tests/python/requirements.txt
	@scripts/install-packages python3 python3-venv
	$(BASE_PYTHON) -m venv .venv
	$(PIP) $(addprefix -r ,$^)
	@touch $@

test-build: .venv/ready
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) --no-print-directory all CMAKE_FLAGS="-DBERTH_TESTS=ON $(CMAKE_FLAGS)"

engines: .venv/ready
	$(PIP) $(addprefix -r ,$(wildcard tests/engines/requirements-*.txt))

linters: .venv/ready
	@scripts/install-packages $(CLANG_PACKAGES)
	$(PIP) -r scripts/lint-requirements.txt

heavy-packages:
	@scripts/install-packages $(HEAVY_PACKAGES)

# All that .ci/run needs from apt.
packages:
	@scripts/install-packages python3-venv $(BUILD_PACKAGES) $(TEST_PACKAGES) $(CLANG_PACKAGES) \
	    $(HEAVY_PACKAGES)

test: test-build
	$(UNIT_TESTS)
	$(QUICK_TESTS)

# Guild AI pins old packages, so it has an environment of its own.
.venv/guild/bin/guild: .venv/ready
	$(BASE_PYTHON) -m venv .venv/guild
	.venv/guild/bin/python $(PIP_INSTALL) guildai

test-slow: heavy-packages test-build engines .venv/guild/bin/guild
	PATH=$(BERTH_BUILD)/bin:$$PATH BERTH_TEST_SIMULATED=1 $(PYTHON) -m pytest -q tests/hardware
	PATH=$$PATH:$(abspath .venv/guild/bin) $(PYTHON) -m pytest -q -m "slow and not alone" \
	    $(IN_PARALLEL)

test-alone: test-build
	$(PYTHON) -m pytest -q -m alone

$(OLDEST_ENV)/ready: tests/engines/oldest-requirements.txt | .venv/ready
	$(BASE_PYTHON) -m venv $(OLDEST_ENV)
	$(OLDEST_ENV)/bin/python $(PIP_INSTALL) -r $<
	@touch $@

test-oldest: heavy-packages test-build $(OLDEST_ENV)/ready
	$(OLDEST_ENV)/bin/python -m pytest -q $(IN_PARALLEL) $(OLDEST_TESTS)

$(TORCH_ENV)/ready: $(wildcard tests/torch/requirements*.txt) | .venv/ready
	$(BASE_PYTHON) -m venv $(TORCH_ENV)
	$(TORCH_PIP) --no-warn-conflicts -r tests/torch/requirements.txt
	$(TORCH_PIP) --no-deps -r tests/torch/requirements-bare.txt
	$(TORCH_PIP) --no-deps --upgrade --target $(TORCH_ENV)/cuda -r tests/torch/requirements-headers.txt
	@touch $@

# Apart from the rest, so that only its own tests find it.
$(TORCH_ENV)/jax/ready: tests/torch/jax-requirements.txt | $(TORCH_ENV)/ready
	$(TORCH_PIP) --no-warn-conflicts --upgrade --target $(@D) -r $<
	@touch $@

torch-runtime: test-build $(TORCH_ENV)/ready
	@cmake -S tests/torch/runtime -B $(BUILD)/torch -G Ninja --log-level=WARNING --no-warn-unused-cli \
	    -DTORCH_ENV=$(abspath $(TORCH_ENV)) $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD)/torch -j $(JOBS)

test-torch: torch-runtime $(TORCH_ENV)/jax/ready
	$(TORCH_ENV)/bin/python -m pytest -q -n $$(( $(JOBS) < 4 ? $(JOBS) : 4 )) tests/torch

hardware-kit:
	scripts/build-kit

test-kit: torch-runtime
	scripts/test-kit

test-all: heavy-packages test test-slow test-alone test-oldest test-torch test-kit

test-gpu: all .venv/ready
	PATH=$(BERTH_BUILD)/bin:$$PATH $(PYTHON) -m pytest tests/hardware

# These flags compile much sooner, and a report keeps its lines. Wrappers of dlsym() need tail calls.
sanitize: LIGHT_FLAGS = -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O1 -foptimize-sibling-calls -g1 -DNDEBUG'
sanitize: BUILD = build-sanitize
sanitize: .venv/ready
	@$(MAKE) --no-print-directory test-build BUILD=$(BUILD) \
	    CMAKE_FLAGS="-DBERTH_SANITIZE=address,undefined $(LIGHT_FLAGS) $(CMAKE_FLAGS)"
	$(UNIT_TESTS)
	$(QUICK_TESTS) tests/e2e
	scripts/test-threads

lint: torch-runtime linters
	scripts/lint

chaos: test-build
	@scripts/install-packages iproute2
	$(PIP) -r tests/engines/requirements-dask.txt
	PYTHONPATH=tests:tests/engines $(PYTHON) -m chaos --seed $(SEED)

fuzz: FUZZ_OPTIONS = $(FUZZ_SECONDS)
fuzz-fixed: FUZZ_OPTIONS = --runs 600
fuzz fuzz-fixed:
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(CLANG_PACKAGES)
	scripts/fuzz $(FUZZ_OPTIONS)

# Optuna and the problems of bench/search.py are large, and nothing else needs them.
.venv/search/ready: bench/search-requirements.txt | .venv/ready
	$(BASE_PYTHON) -m venv $(@D)
	$(@D)/bin/python $(PIP_INSTALL) -r $<
	@touch $@

bench: test-build engines .venv/search/ready
	@scripts/install-packages $(PEER_PACKAGES) chromium
	for name in sweep sharing excess_memory guard commands depth metrics view executor dask_rate \
	    machines stalls; do \
	    $(PYTHON) bench/$$name.py || exit; done
	for name in decision auto_sweeps sharing trace; do $(BUILD)/bench/bench_$$name || exit; done
	.venv/search/bin/python bench/search.py

clean:
	rm -rf build build-* .venv
