// What the files that implement modules share.
#pragma once

#include "binary/module_elf.h"
#include "binary/symbol_table.h"

struct module_set {
    struct module_search search;
    struct warnings *warnings;
    struct hold_budget budget;

    pthread_mutex_t lock; // for the rest; never held while another is taken
    VEC(struct module *) modules;
    struct hash_index index;
    VEC(const struct symbol_listing *) listings;
    struct string_pool strings;
};

// A module has a lock for each thing that loads, so that a slow load holds up only those who need
// it. They are taken in the order of the parts here.
struct module {
    struct module_set *set;
    struct module_identity identity;
    uint32_t number;

    struct {
        pthread_mutex_t lock;
        bool has_symbols;
        struct symbol_table symbols;
    } names;

    struct {
        pthread_mutex_t lock;
        bool is_filled;
        void *tables;
        void (*destroy)(void *tables);
    } unwind;

    struct {
        pthread_mutex_t lock;
        bool was_sought;
        struct elf_file *elf;
    } debug;

    struct {
        pthread_mutex_t lock;
        bool was_sought;
        enum module_gap gap;  // why there is no `elf`
        struct elf_file *elf; // once set, it and the layout stay
        struct module_layout layout;
        struct arena arena;
    } file;
};

// Holds the lock until the scope ends.
#define LOCK_SCOPE(mutex) CLEANUP(unlock_scope) pthread_mutex_t *held_lock = lock_scope(mutex)

static inline pthread_mutex_t *lock_scope(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void unlock_scope(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

// Why `module_elf` gave nothing.
enum module_gap module_file_gap(struct module *module);
// NULL unless `path` is a regular ELF file.
struct elf_file *module_set_open_elf(struct module_set *set, const char *path);
void module_free_names(struct module *module);
