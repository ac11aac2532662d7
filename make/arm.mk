.PHONY: test-cross test-arm

ARM_ARCHITECTURES = arm64 armhf
# The end-to-end tests that are about reading files, but for those that first run a large runtime.
EMULATED_TESTS = $(patsubst %,tests/e2e/test_%.py,report readers check code_over_time text_input) \
    -k 'not churn and not node and not jvm'

test-cross: test-arm

test-arm: all
	@scripts/install-packages test cross
	set -e; for name in $(ARM_ARCHITECTURES); do \
	    cmake --preset release -B build/$$name --toolchain cmake/toolchains/$$name.cmake >/dev/null; \
	    cmake --build build/$$name --target all unit_tests; \
	    ctest --test-dir build/$$name -j2 --output-on-failure; \
	    JITSIGHT_BUILD=build/$$name/emulated $(PYTEST) $(EMULATED_TESTS); \
	done
	$(PYTHON) -B -m pytest -q -m cross tests/e2e/test_arm_kernel.py tests/e2e/test_arm_java.py
