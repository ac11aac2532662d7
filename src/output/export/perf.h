// A perf.data in which JIT code is mapped from ELF files, so that perf names and annotates it.
#pragma once

#include "output/redact.h"

// Writes `path`, and the ELF files into the folder "PATH.jit". With a `selection`, a profile of the
// same replay that kept its times, only its samples are written.
bool write_perf(const char *path, const struct replay *replay, const struct profile *selection,
                struct redaction *redaction, struct error *err);
