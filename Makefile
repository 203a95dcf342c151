# The front door. Each target installs what it lacks; CMake does the building.
PREFIX ?= $(HOME)/.local
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
SEED ?= 1
FUZZ_SECONDS ?= 600

BUILD_PACKAGES = gcc libc6-dev cmake ninja-build libcsv-dev libev-dev libhwloc-dev \
                 libjansson-dev libncurses-dev libsqlite3-dev python3
TEST_PACKAGES = faketime git libcmocka-dev pkg-config python3-venv tmux zsh
# Tests that need one of these skip without it. CI installs them; `make test` leaves them to you.
HEAVY_PACKAGES = chromium openssh-client openssh-server
LINT_PACKAGES = clang clang-format clang-tidy

PYTHON = .venv/bin/python
PYTEST = BERTH_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest
# The tests mostly wait, so a few more workers than cores is quickest.
PARALLEL = -n $(shell echo $$(( $(JOBS) < 8 ? $(JOBS) + 1 : 8 )))

.PHONY: all demo install test-build test test-slow test-all test-gpu sanitize lint chaos fuzz bench clean

all:
	@scripts/install-packages $(BUILD_PACKAGES)
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD) -j $(JOBS)

demo: all
	@BERTH_BUILD=$(abspath $(BUILD)) scripts/demo

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

.venv/ready: tests/requirements.txt
	@scripts/install-packages python3 python3-venv
	python3 -m venv .venv
	$(PYTHON) -m pip install --quiet -r tests/requirements.txt
	@touch $@

test-build: .venv/ready
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) --no-print-directory all CMAKE_FLAGS="-DBERTH_TESTS=ON $(CMAKE_FLAGS)"

test: test-build
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	$(PYTEST) $(PARALLEL) -q -m "not slow"

test-all:
	@scripts/install-packages $(HEAVY_PACKAGES)
	@$(MAKE) --no-print-directory test test-slow

test-slow: test-build
	$(PYTEST) -q -m slow

test-gpu: all .venv/ready
	PATH=$(abspath $(BUILD))/bin:$$PATH $(PYTHON) -m pytest tests/hardware

sanitize: BUILD = build-sanitize
sanitize: .venv/ready
	@$(MAKE) --no-print-directory test-build BUILD=$(BUILD) \
	    CMAKE_FLAGS="-DBERTH_SANITIZE=address,undefined $(CMAKE_FLAGS)"
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	$(PYTEST) $(PARALLEL) -q -m "not slow" tests/e2e

lint: test-build
	@scripts/install-packages $(LINT_PACKAGES)
	$(PYTHON) -m pip install --quiet -r scripts/lint-requirements.txt
	BERTH_BUILD=$(BUILD) scripts/lint

chaos: test-build
	BERTH_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/chaos.py --seed $(SEED)

fuzz:
	@scripts/install-packages $(BUILD_PACKAGES) $(LINT_PACKAGES) libclang-rt-dev
	scripts/fuzz $(FUZZ_SECONDS)

bench: test-build
	BERTH_BUILD=$(abspath $(BUILD)) $(PYTHON) bench/sweep.py
	BERTH_BUILD=$(abspath $(BUILD)) $(PYTHON) bench/guard.py

clean:
	rm -rf build build-* .venv
