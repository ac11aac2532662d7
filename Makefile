# A thin front for CMake. Each target installs the Debian packages that it lacks.
PYTHON ?= /usr/bin/python3
PYTEST = $(PYTHON) -B -m pytest -q -n 3

include $(wildcard make/*.mk)
.DEFAULT_GOAL := all

.PHONY: all demo test test-release sanitize test-sanitize lint bench clean

all:
	@scripts/install-packages build
	@test -e build/build.ninja || cmake --preset release >/dev/null
	@cmake --build build

demo: all
	@scripts/install-packages demo
	build/jitsight record -o build/demo.data -- node tests/workloads/hot.js
	build/jitsight report build/demo.data --limit 10

# These modules mostly wait for other programs, so `make test` does not run them twice.
ONCE = attach diff java_agent hotspot_intrinsics limits node_setup outputs record_events \
    record_limits runtimes sampler_library samplers scratch secrets stalls top transparency

test: LEFT_OUT = $(ONCE:%=--ignore=tests/e2e/test_%.py)
test: test-release test-sanitize

test-release: all
	@scripts/install-packages test
	@cmake --preset release >/dev/null
	cmake --build build --target all unit_tests
	ctest --test-dir build -j2 --output-on-failure
	$(PYTEST)

sanitize:
	@scripts/install-packages build test
	@cmake --preset sanitize >/dev/null
	cmake --build build/sanitize --target all unit_tests

test-sanitize: sanitize
	ctest --test-dir build/sanitize -j2 --output-on-failure
	JITSIGHT_BUILD=build/sanitize $(PYTEST) $(LEFT_OUT) \
	    -m 'not runtimes and not cross and not unsanitized'

lint:
	@scripts/install-packages build lint
	@cmake --preset release >/dev/null
	scripts/lint

bench: all
	@scripts/install-packages bench
	$(PYTHON) -B bench/run.py $(BENCH)

clean:
	rm -rf build
