.PHONY: test-runtimes

# The tests install the runtimes that come from conda-forge themselves, once.
test-runtimes: all
	@scripts/install-packages test runtimes
	$(PYTHON) -B -m pytest -q -m '' tests/e2e/test_runtimes.py tests/e2e/test_node_setup.py \
		tests/e2e/test_same_as_alone.py tests/e2e/test_cpython.py
