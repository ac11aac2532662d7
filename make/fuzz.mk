FUZZ_SECONDS ?= 600

.PHONY: fuzz test-damage

fuzz: all
	@scripts/install-packages test fuzz
	@cmake --preset fuzz >/dev/null
	cmake --build build/fuzz --target fuzz_parsers
	$(PYTHON) -B tests/fuzz/run.py $(FUZZ_SECONDS) $(PARSERS)

test-damage: sanitize
	JITSIGHT_DAMAGES=50 JITSIGHT_BUILD=build/sanitize $(PYTEST) tests/e2e/test_hard_input.py
