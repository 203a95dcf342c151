# The front door. Each target installs what it lacks; CMake does the building.
PREFIX ?= $(HOME)/.local
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
SEED ?= 1
FUZZ_SECONDS ?= 600

BUILD_PACKAGES = gcc libc6-dev cmake ninja-build libcivetweb-dev libcsv-dev libev-dev \
                 libhwloc-dev libjansson-dev libnanopb-dev libncurses-dev libpcre2-dev \
                 libsqlite3-dev libutf8proc-dev libyaml-dev python3
TEST_PACKAGES = faketime g++ git groff-base libcmocka-dev pkg-config tmux zsh
CLANG_PACKAGES = clang clang-format clang-tidy libclang-rt-dev
PEER_PACKAGES = iproute2 parallel task-spooler
# Large, or servers: `make test` skips what needs one of these, and `make test-all` installs them.
HEAVY_PACKAGES = chromium dh-autoreconf dpkg-dev iproute2 munge openssh-client openssh-server \
                 python3-torch slurm-client slurmctld slurmd

export BERTH_BUILD = $(abspath $(BUILD))
PYTHON = .venv/bin/python
PIP = $(PYTHON) -m pip install --quiet --disable-pip-version-check
# The tests mostly wait, so a worker more than there are cores is quickest.
IN_PARALLEL = -n $$(( $(JOBS) < 8 ? $(JOBS) + 1 : 8 ))
QUICK_TESTS = $(PYTHON) -m pytest -q -m "not slow" $(IN_PARALLEL)
# PyTorch has an environment of its own, and stand-ins for NVIDIA's runtime libraries.
TORCH_ENV = .venv/torch
TORCH_PIP = $(TORCH_ENV)/bin/python -m pip install --quiet --disable-pip-version-check
# The oldest releases of Dask and Ray that berth allows have one too.
OLDEST_ENV = .venv/oldest
DASK_TESTS = $(wildcard tests/engines/test_dask_*.py)
UNIT_TESTS = ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

.PHONY: all demo install test-build engines heavy-packages test test-slow test-oldest test-all \
        test-gpu torch-runtime test-torch hardware-kit test-kit sanitize lint chaos fuzz bench clean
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
	python3 -m venv .venv
	$(PIP) $(addprefix -r ,$^)
	@touch $@

test-build: .venv/ready
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) --no-print-directory all CMAKE_FLAGS="-DBERTH_TESTS=ON $(CMAKE_FLAGS)"

engines: .venv/ready
	$(PIP) $(addprefix -r ,$(wildcard tests/engines/requirements-*.txt))

heavy-packages:
	@scripts/install-packages $(HEAVY_PACKAGES)

test: test-build
	$(UNIT_TESTS)
	$(QUICK_TESTS)

# Guild AI pins old packages, so it has an environment of its own.
.venv/guild/bin/guild: .venv/ready
	python3 -m venv .venv/guild
	.venv/guild/bin/pip install --quiet --disable-pip-version-check guildai

test-slow: heavy-packages test-build engines .venv/guild/bin/guild
	PATH=$(BERTH_BUILD)/bin:$$PATH BERTH_TEST_SIMULATED=1 $(PYTHON) -m pytest -q tests/hardware
	PATH=$$PATH:$(abspath .venv/guild/bin) $(PYTHON) -m pytest -q -m slow --ignore-glob '*/test_dask_*'
	$(PYTHON) -m pytest -q $(IN_PARALLEL) $(DASK_TESTS)

$(OLDEST_ENV)/ready: tests/engines/oldest-requirements.txt | .venv/ready
	python3 -m venv $(OLDEST_ENV)
	$(OLDEST_ENV)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

test-oldest: heavy-packages test-build $(OLDEST_ENV)/ready
	$(OLDEST_ENV)/bin/python -m pytest -q $(IN_PARALLEL) \
	    $(filter-out %_parity.py,$(DASK_TESTS)) tests/engines/test_ray.py

$(TORCH_ENV)/ready: $(wildcard tests/torch/requirements*.txt) | .venv/ready
	python3 -m venv $(TORCH_ENV)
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

test-all: heavy-packages test test-slow test-oldest test-torch test-kit

test-gpu: all .venv/ready
	PATH=$(BERTH_BUILD)/bin:$$PATH $(PYTHON) -m pytest tests/hardware

sanitize: BUILD = build-sanitize
sanitize: .venv/ready
	@$(MAKE) --no-print-directory test-build BUILD=$(BUILD) \
	    CMAKE_FLAGS="-DBERTH_SANITIZE=address,undefined $(CMAKE_FLAGS)"
	$(UNIT_TESTS)
	$(QUICK_TESTS) tests/e2e
	scripts/test-threads

lint: torch-runtime
	@scripts/install-packages $(CLANG_PACKAGES)
	$(PIP) -r scripts/lint-requirements.txt
	scripts/lint

chaos: test-build
	$(PYTHON) tests/chaos.py --seed $(SEED)

fuzz:
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(CLANG_PACKAGES)
	scripts/fuzz $(FUZZ_SECONDS)

# Optuna and the problems of bench/search.py are large, and nothing else needs them.
.venv/search/ready: bench/search-requirements.txt | .venv/ready
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

bench: test-build engines .venv/search/ready
	@scripts/install-packages $(PEER_PACKAGES) chromium
	for name in sweep sharing excess_memory guard commands depth metrics view executor dask_rate \
	    machines; do \
	    $(PYTHON) bench/$$name.py || exit; done
	for name in decision auto_sweeps sharing trace; do $(BUILD)/bench/bench_$$name || exit; done
	.venv/search/bin/python bench/search.py

clean:
	rm -rf build build-* .venv
