// A perf.data in which JIT code is mapped from ELF files, so that perf names and annotates it.
#pragma once

#include "profile/profile.h"

// Writes `path`, and the ELF files into the folder "PATH.jit". A filtered profile must have kept
// its times.
bool write_perf(const char *path, const struct profile *profile, struct error *err);
