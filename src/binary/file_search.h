// Finding a module's file and its debug files, and proving that they are the recorded build.
// Each function returns a file for the caller to close, or NULL. Any thread may call them.
#pragma once

#include "base/hash.h"
#include "binary/elf/file.h"
#include "binary/module.h"

struct file_search {
    struct module_search options;
    struct warnings *warnings;
    struct hold_budget budget;
};

// How a recording knows its file again, beyond what the module's identity says.
struct file_proof {
    bool is_required; // without a build id or a fingerprint, no file will do
    struct build_id build_id;
    bool has_fingerprint;
    struct hash128 fingerprint; // of all its bytes; only where it has no build id
};

struct file_proof file_proof_of(const struct elf_file *elf);

// `ret_gap` tells why there is none.
struct elf_file *find_binary(struct file_search *search, const struct module_identity *identity,
                             const struct file_proof *proof, enum module_gap *ret_gap);
// The file that a living process has mapped at [start, end).
struct elf_file *find_mapped_binary(struct file_search *search,
                                    const struct module_identity *identity, uint32_t pid,
                                    uint64_t start, uint64_t end);
// By build id or debuglink. `recorded_path` is where the program had the binary.
struct elf_file *find_debug_file(struct file_search *search, const struct elf_file *binary,
                                 const char *recorded_path);
// What dwz moved out of `debug_file` to share it with others.
struct elf_file *find_shared_debug_file(struct file_search *search,
                                        const struct elf_file *debug_file);

// Whether this machine runs the recorded release of the kernel.
bool is_recorded_release(const struct module_search *options);
// The path of `entry` ("elf", "debug", "vdso", "kallsyms") in perf's build-id cache, or NULL.
// The caller frees it.
char *perf_cache_path(const struct build_id *id, const char *entry);
