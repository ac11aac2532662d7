.PHONY: test-runtimes

# The tests install the runtimes that come from conda-forge themselves, once.
test-runtimes: all
	@scripts/install-packages test runtimes
	$(PYTEST) -m runtimes
