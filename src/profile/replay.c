#include "profile/replay.h"

#include "binary/stored/symbols.h"
#include "binary/windows/symbols.h"
#include "format/etl/etl.h"
#include "profile/discover.h"
#include "profile/warm_up.h"
#include "runtime/runtimes.h"
#include "source_map/source_maps.h"

// Older simpleperf tells only the address of a binary's first code, which its mapping starts with.
static void place_listing(struct symbol_listing *listing, const struct event_log *log)
{
    enum { PAGE_MASK = 0xfff };
    vec_each (change, &log->changes) {
        if (listing->knows_file_offset)
            return;
        if (change->change == SPACE_MAPPING && change->pid != KERNEL_PID &&
            change->mapping.path == listing->path && change->mapping.is_executable) {
            listing->first_file_offset =
                change->mapping.file_offset + (listing->first_address & PAGE_MASK);
            listing->knows_file_offset = true;
        }
    }
}

// For Android's JIT code, simpleperf lists the addresses at which it ran.
static void place_jit_listing(const struct symbol_listing *listing, struct event_log *log)
{
    if (!strstr(listing->path, "_jit_app_cache") && !strstr(listing->path, "_jit_zygote_cache"))
        return;
    vec_each (change, &log->changes)
        if (change->change == SPACE_MAPPING && change->mapping.path == listing->path)
            change->mapping.file_offset =
                change->mapping.start - listing->first_address + listing->first_file_offset;
}

static void load_binaries(struct replay *replay, const struct replay_options *options)
{
    struct source *source = replay->source;
    struct module_search search = {.symfs = options->symfs,
                                   .kernel_release = source->log.kernel_release,
                                   .load_windows_symbols = windows_symbols_load};
    replay->modules = module_set_create(&search, source->warnings);
    vec_each (listing, &source->log.symbol_listings) {
        place_listing(listing, &source->log);
        place_jit_listing(listing, &source->log);
        module_set_add_listing(replay->modules, listing);
    }
    if (log_is_from_windows(&source->log))
        vec_each (pdb, &source->log.build_ids)
            module_set_add_pdb(replay->modules, &pdb->build_id, pdb->path);
    vec_each (stored_symbols, &source->log.stored_symbols) {
        struct error err;
        if (!stored_symbols_load(replay->modules, *stored_symbols, &err))
            warn_of(source->warnings, "%s: %s", source->name, err.text);
    }
}

// Each input of a merged recording has brought its own list.
static void number_object_types(struct replay *replay, struct event_log *log)
{
    struct id_map *known = &replay->object_types;
    vec_keep_if(type, &log->object_types,
                id_map_get(known, type->id) == NO_ID && known->entries.count < MOST_OBJECT_TYPES &&
                    id_map_number(known, type->id) != NO_ID);
}

bool replay_open(struct replay *replay, const struct replay_options *options,
                 struct warnings *warnings, struct error *err)
{
    *replay = (struct replay){.source = source_open(options->path, warnings, err)};
    if (!replay->source)
        return false;
    load_binaries(replay, options);
    struct event_log *log = &replay->source->log;
    number_object_types(replay, log);
    replay->space = space_create(replay->modules, runtimes);
    space_use_source_maps(replay->space, &source_map_ops, options->symfs, warnings);
    space_use_build_ids(replay->space, log);
    vec_each (change, &log->changes)
        space_apply(replay->space, change);
    if (!options->needs_no_names)
        replay->warm_up = warm_up_start(replay->source, replay->space);
    if (!discover_jit_files(replay->source, options, err)) {
        replay_close(replay);
        return false;
    }
    space_add_all_code(replay->space, log);
    return true;
}

void replay_close(struct replay *replay)
{
    warm_up_stop(replay->warm_up);
    id_map_free(&replay->object_types);
    space_destroy(replay->space);
    module_set_destroy(replay->modules);
    source_close(replay->source);
    *replay = (struct replay){0};
}
