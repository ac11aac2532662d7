// The kernel's lists of CPUs, which may have gaps.
#pragma once

#include "base/error.h"

// Appends the CPUs of a list such as "0-1,4,6-7".
bool cpu_list_parse(const char *text, u32_vec *ret);
bool cpu_list_read(const char *path, u32_vec *ret, struct error *err);
