// The symbols of a kernel and its loadable modules. One thread at a time.
#pragma once

#include "binary/module.h"

struct kallsyms;

// This machine's list if it runs the recorded kernel, else a copy from perf's cache. NULL if there
// is neither, or its addresses are hidden or cannot be related to the recorded ones.
struct kallsyms *kallsyms_open(const struct module_search *options,
                               const struct module_identity *kernel);
// The same from a given file, which is taken to describe that kernel.
struct kallsyms *kallsyms_read(const char *path, const struct module_identity *kernel,
                               bool is_live);
void kallsyms_close(struct kallsyms *kallsyms); // Accepts NULL.

// `owner` is the kernel or the extension that was mapped there. Addresses are as recorded.
enum module_gap kallsyms_find(struct kallsyms *kallsyms, const struct module_identity *owner,
                              uint64_t address, struct symbol *ret);
