#include "base/text.h"
#include "binary/module_private.h"

#include <inttypes.h>
#include <stdio.h>

struct module_set *module_set_create(const struct module_search *search, struct warnings *warnings)
{
    struct module_set *set = xcalloc(1, sizeof *set);
    set->files.options = *search;
    set->files.options.symfs = pool_text(&set->strings, search->symfs);
    set->files.options.kernel_release = pool_text(&set->strings, search->kernel_release);
    set->files.warnings = warnings;
    hold_budget_init(&set->files.budget);
    pthread_mutex_init(&set->lock, NULL);
    return set;
}

void module_destroy(struct module *module)
{
    id_map_free(&module->written.offsets);
    id_map_free(&module->written.functions);
    symbol_store_free(&module->names.stored_symbols);
    symbol_table_free(&module->names.symbols);
    symbol_table_free(&module->names.listed);
    symbol_table_free(&module->names.windows_symbols);
    elf_file_close(module->names.mini_debug_info);
    debug_info_close(module->names.debug_info);
    kallsyms_close(module->names.kallsyms);
    cfi_destroy(module->own_cfi.table);
    cfi_destroy(module->debug_cfi.table);
    elf_file_close(module->debug.elf);
    elf_file_close(module->file.elf);
    arena_free(&module->file.arena);
    free(module);
}

void module_set_destroy(struct module_set *set)
{
    if (!set)
        return;
    vec_each (module, &set->modules)
        module_destroy(*module);
    vec_free(&set->modules);
    index_free(&set->index);
    vec_free(&set->listings);
    id_map_free(&set->pdb_paths);
    pool_free(&set->strings);
    free(set);
}

// Their strings are from one pool.
static bool identities_equal(const struct module_identity *a, const struct module_identity *b)
{
    return a->kind == b->kind && a->path == b->path && build_id_equal(&a->build_id, &b->build_id) &&
           (a->build_id.size ||
            (a->inode == b->inode && a->inode_generation == b->inode_generation)) &&
           a->is_32_bit == b->is_32_bit && a->anchor_symbol == b->anchor_symbol &&
           a->anchor_address == b->anchor_address;
}

static uint64_t identity_hash(const struct module_identity *identity)
{
    const struct build_id *id = &identity->build_id;
    return hash_bytes(id->bytes, sizeof id->bytes,
                      hash_pair((uintptr_t)identity->path, id->size ? 0 : identity->inode));
}

static void add_module(struct module_set *set, struct module *module)
{
    index_add(&set->index, identity_hash(&module->identity), (uint32_t)set->modules.count);
    vec_push(&set->modules, module);
}

struct module *module_set_get(struct module_set *set, const struct module_identity *identity)
{
    LOCK_SCOPE(&set->lock);
    struct module_identity own = *identity;
    own.path = pool_text(&set->strings, identity->path);
    own.anchor_symbol = pool_text(&set->strings, identity->anchor_symbol);
    index_each (id, &set->index, identity_hash(&own))
        if (identities_equal(&set->modules.items[id]->identity, &own))
            return set->modules.items[id];
    struct module *module = xmalloc(sizeof *module);
    *module = (struct module){
        .set = set,
        .identity = own,
        .number = set->next_number++,
        .written.lock = PTHREAD_MUTEX_INITIALIZER,
        .names.lock = PTHREAD_MUTEX_INITIALIZER,
        .own_cfi.lock = PTHREAD_MUTEX_INITIALIZER,
        .debug_cfi.lock = PTHREAD_MUTEX_INITIALIZER,
        .debug.lock = PTHREAD_MUTEX_INITIALIZER,
        .file.lock = PTHREAD_MUTEX_INITIALIZER,
    };
    add_module(set, module);
    return module;
}

// One that is still on the disk keeps its symbols for the next process that runs it. But not for
// ever: on a machine that gets new containers for months, they would add up.
static bool is_obsolete(const struct module *module, bool is_file_ending)
{
    enum { LONG_UNUSED_FILES = 30 };
    const struct module_identity *identity = &module->identity;
    // A file that we let go of may pass its inode number on to another.
    bool stays_distinct = is_file_ending || identity->build_id.size || identity->inode_generation;
    return identity->kind == MODULE_FILE &&
           (!module->file.elf || module->unmapped_files >= LONG_UNUSED_FILES ||
            (stays_distinct && held_file_is_deleted(module->file.elf->bytes)));
}

void module_set_take_obsolete(struct module_set *set, const struct id_map *mapped,
                              bool is_file_ending, module_vec *ret)
{
    AUTO_VEC module_vec all = {0}, kept = {0};
    pthread_mutex_lock(&set->lock);
    vec_append(&all, set->modules.items, set->modules.count);
    pthread_mutex_unlock(&set->lock);
    vec_each (module, &all) {
        LOCK_SCOPE(&(*module)->file.lock);
        bool is_mapped = id_map_get(mapped, (*module)->number) != NO_ID;
        (*module)->unmapped_files = is_mapped ? 0 : (*module)->unmapped_files + is_file_ending;
        bool is_taken = !is_mapped && is_obsolete(*module, is_file_ending);
        vec_push(is_taken ? ret : &kept, *module);
    }
    if (kept.count < all.count) {
        LOCK_SCOPE(&set->lock);
        set->modules.count = 0;
        index_free(&set->index);
        vec_each (module, &kept)
            add_module(set, *module);
    }
}

void module_set_add_listing(struct module_set *set, const struct symbol_listing *listing)
{
    LOCK_SCOPE(&set->lock);
    vec_push(&set->listings, listing);
}

const struct symbol_listing *module_set_listing(struct module_set *set, const char *path)
{
    LOCK_SCOPE(&set->lock);
    vec_each (listing, &set->listings)
        if (text_equal((*listing)->path, path))
            return *listing;
    return NULL;
}

static uint64_t pdb_key(const struct build_id *id)
{
    return hash_bytes(id->bytes, sizeof id->bytes, 0);
}

void module_set_add_pdb(struct module_set *set, const struct build_id *id, const char *path)
{
    LOCK_SCOPE(&set->lock);
    *id_map_slot(&set->pdb_paths, pdb_key(id)) = pool_id(&set->strings, path, strlen(path));
}

const char *module_pdb_path(const struct module *module)
{
    struct module_set *set = module->set;
    LOCK_SCOPE(&set->lock);
    const struct build_id *id = &module->identity.build_id;
    uint32_t index = id->size ? id_map_get(&set->pdb_paths, pdb_key(id)) : NO_ID;
    return index == NO_ID ? NULL : set->strings.strings.items[index];
}

struct pdb_identity pdb_identity_of(const struct build_id *id, const char *path)
{
    // A linker may have been given a relative path, of either system.
    const char *backslash = strrchr(path, '\\');
    struct pdb_identity pdb = {.name = path_basename(backslash ? backslash + 1 : path)};
    // id = u32 u16 u16 u8[8] age:u32
    struct cursor c = cursor_over(id->bytes, sizeof id->bytes, HOST_IS_BIG_ENDIAN);
    uint32_t first = cursor_u32(&c), second = cursor_u16(&c), third = cursor_u16(&c);
    uint64_t rest = __builtin_bswap64(cursor_u64(&c));
    snprintf(pdb.id, sizeof pdb.id, "%08" PRIX32 "%04X%04X%016" PRIX64 "%" PRIX32, first, second,
             third, rest, cursor_u32(&c));
    return pdb;
}

bool module_pdb(const struct module *module, struct pdb_identity *ret)
{
    const char *path = module_pdb_path(module);
    if (path)
        *ret = pdb_identity_of(&module->identity.build_id, path);
    return path != NULL;
}

struct module *module_set_kernel(struct module_set *set)
{
    LOCK_SCOPE(&set->lock);
    vec_each (module, &set->modules)
        if ((*module)->identity.kind == MODULE_KERNEL)
            return *module;
    return NULL;
}

const struct module_identity *module_identity(const struct module *module)
{
    return &module->identity;
}

uint32_t module_number(const struct module *module)
{
    return module->number;
}
