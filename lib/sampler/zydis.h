// The library does not link Zydis, which the unwinder needs for x86 code without frame pointers.
#pragma once

// Returns why it cannot be loaded, or NULL. Not for our own threads: a constructor or destructor
// that waits for them holds the loader's lock.
const char *load_zydis(void);
