FUZZ_SECONDS ?= 600

.PHONY: fuzz

fuzz: all
	@scripts/install-packages test fuzz
	@cmake --preset fuzz >/dev/null
	cmake --build build/fuzz --target fuzz_parsers
	$(PYTHON) -B tests/fuzz/run.py $(FUZZ_SECONDS) $(PARSERS)
