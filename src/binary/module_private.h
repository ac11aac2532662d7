// What the files that implement modules share.
#pragma once

#include "binary/dwarf/cfi.h"
#include "binary/dwarf/debug_info.h"
#include "binary/file_search.h"
#include "binary/kernel/kallsyms.h"
#include "binary/module_elf.h"
#include "binary/stored/store.h"
#include "binary/symbol_table.h"

struct module_set {
    struct file_search files;

    pthread_mutex_t lock; // for the rest; no other is taken while it is held
    VEC(struct module *) modules;
    struct hash_index index;
    uint32_t next_number;
    VEC(const struct symbol_listing *) listings;
    struct id_map pdb_paths; // by the hash of a build id: an id in `strings`
    struct string_pool strings;
};

// A module has a lock for each thing that loads, so that a slow load holds up only those who need
// it. They are taken in the order of the parts here.
struct module {
    struct module_set *set;
    struct module_identity identity;
    uint32_t number;
    uint32_t unmapped_files; // of a rotation, in a row, at whose ends nothing mapped it

    // What `stored_symbols_encode` has written.
    struct {
        pthread_mutex_t lock;
        struct id_map offsets, functions;
        bool has_file, has_voided;
    } written;

    struct {
        pthread_mutex_t lock;
        struct symbol_store stored_symbols;
        bool has_symbols, has_listed, has_debug_info, has_kallsyms; // each: was loaded or tried
        bool has_every_symbol;                                      // not just the exports
        bool has_windows_symbols;
        enum module_gap windows_gap; // why those are empty
        struct symbol_table symbols, listed, windows_symbols;
        struct elf_file *mini_debug_info;
        struct debug_info *debug_info;
        struct kallsyms *kallsyms;
    } names;

    // The debug file's unwind tables are read only if the file's own have a gap.
    struct module_cfi {
        pthread_mutex_t lock;
        bool was_read;
        struct cfi_table *table; // or NULL
    } own_cfi, debug_cfi;

    struct {
        pthread_mutex_t lock;
        bool was_sought;
        struct elf_file *elf;
    } debug;

    struct {
        pthread_mutex_t lock;
        struct file_proof proof;
        bool was_sought;
        enum module_gap gap;  // why there is no `elf`; stays once `was_sought`
        struct elf_file *elf; // once set, it and the layout stay
        struct module_layout layout;
        struct arena arena;
    } file;

    // Programs ran different contents under this one identity, so no name can be trusted.
    atomic_bool is_voided;
};

// Holds the lock until the scope ends.
#define LOCK_SCOPE(mutex)                                                                          \
    CLEANUP(unlock_scope) __attribute__((unused)) pthread_mutex_t *held_lock = lock_scope(mutex)

static inline pthread_mutex_t *lock_scope(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void unlock_scope(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

const struct symbol_listing *module_set_listing(struct module_set *set, const char *path);
const char *module_pdb_path(const struct module *module); // Or NULL.
struct module *module_set_kernel(struct module_set *set); // Or NULL.

void module_void(struct module *module);

// What a recording should keep of the file as a whole. False if nothing is known of it.
bool module_file_summary(struct module *module, struct file_summary *ret);
