.PHONY: test-cross cross-packages windows-library

WINDOWS_CC ?= x86_64-w64-mingw32-gcc
WINDOWS_AR ?= x86_64-w64-mingw32-ar
WINDOWS_BUILD ?= build/windows
WINDOWS_CFLAGS = -std=gnu17 -O2 -D_WIN32_WINNT=0x0A00 -Iinclude -Wall -Wextra -Wshadow \
    -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wno-missing-field-initializers -Werror
windows_sources = $(filter-out %_posix.c,$(wildcard lib/jit/*.c))
windows_objects = $(windows_sources:lib/jit/%.c=$(WINDOWS_BUILD)/%.o)
windows_headers = $(wildcard lib/jit/*.h) include/jitsight/jit.h

cross-packages:
	@scripts/install-packages test cross

# The tests for ARM have a target of their own, which this one depends on.
test-cross: all cross-packages
	$(PYTHON) -B -m pytest -q -m cross --ignore-glob='*/test_arm*'

# The code and marker library for Windows, static and as a DLL with its import library.
windows-library: $(WINDOWS_BUILD)/libjitsight-jit.a $(WINDOWS_BUILD)/jitsight-jit.dll

$(WINDOWS_BUILD)/%.o: lib/jit/%.c $(windows_headers)
	@mkdir -p $(@D)
	$(WINDOWS_CC) $(WINDOWS_CFLAGS) -c $< -o $@

$(WINDOWS_BUILD)/libjitsight-jit.a: $(windows_objects)
	$(WINDOWS_AR) rcs $@ $^

$(WINDOWS_BUILD)/jitsight-jit.dll: $(windows_sources) $(windows_headers)
	@mkdir -p $(@D)
	$(WINDOWS_CC) $(WINDOWS_CFLAGS) '-DJITSIGHT_API=__declspec(dllexport)' -shared -static-libgcc \
	    $(windows_sources) -o $@ -Wl,--out-implib,$(WINDOWS_BUILD)/libjitsight-jit.dll.a
