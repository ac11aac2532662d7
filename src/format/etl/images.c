#include "format/etl/images.h"

#include "base/text.h"

#include <strings.h>

static const uint8_t image_id_provider[] =
    GUID_OF(0xb3e675d7, 0x2554, 0x4f18, 0x830b, 0x2762732560de);

enum {
    IMAGE_LOAD = KERNEL_EVENT(3, 10),
    IMAGE_LOAD_IN_OWN_GROUP = KERNEL_EVENT(20, 10),
    IMAGE_UNLOAD = KERNEL_EVENT(20, 2),
    IMAGE_THERE_AT_START = KERNEL_EVENT(20, 3),
    IMAGE_THERE_AT_END = KERNEL_EVENT(20, 4),
    IMAGE_ID_PDB = 36,
};

// One for each pointer size and each emulated architecture, at the same place in all processes.
enum { MAX_NTDLLS = 16 };

// One file comes with its volume in a rundown, without it in a load, and under \SystemRoot if the
// kernel loaded it.
static const char *one_spelling(const char *path, struct string_pool *strings)
{
    const char *number = after_prefix(path, "\\Device\\HarddiskVolume");
    const char *rest = number ? number + strspn(number, "0123456789") : NULL;
    if (rest && *rest == '\\')
        return pool_text(strings, rest);
    rest = after_prefix(path, "\\SystemRoot\\");
    if (rest)
        return pool_format(strings, "\\Windows\\%s", rest);
    return path_is_windows(path) ? path : pool_format(strings, "\\%s", path);
}

static uint32_t owner_of(const struct etl_event *event, uint32_t pid, uint64_t base)
{
    return !pid || (event->pointer_bytes == 8 && is_kernel_address(base, 8)) ? KERNEL_PID : pid;
}

// base:pointer size:pointer pid:u32 checksum:u32 stamp:u32 u32 pointer u32[4] path:wstr
static void take_image(struct etl_images *images, struct etl_event *event,
                       enum load_event_kind kind)
{
    struct cursor *c = &event->payload;
    struct string_pool *strings = &images->log->strings;
    uint64_t base = take_pointer(event), size = take_pointer(event);
    uint32_t pid = cursor_u32(c), checksum = cursor_u32(c), stamp = cursor_u32(c);
    cursor_take(c, 20 + event->pointer_bytes);
    const char *path = one_spelling(take_wide_string(c, strings), strings);
    if (c->failed || size > UINT32_MAX)
        return;
    vec_push(&images->load_events, (struct load_event){owner_of(event, pid, base), base, size,
                                                       session_ns(images->session, event->ticks),
                                                       hash_pair(size, checksum),
                                                       (uint32_t)images->mappings.count, kind});
    vec_push(&images->mappings, (struct mapping_event){.start = base,
                                                       .size = size,
                                                       .path = path,
                                                       .inode = checksum ? checksum : stamp,
                                                       .inode_generation = size,
                                                       .is_executable = true});
    if (images->ntdll_sizes.entries.count < MAX_NTDLLS &&
        strcasecmp(path_basename(path), "ntdll.dll") == 0)
        *id_map_slot(&images->ntdll_sizes, base) = (uint32_t)size;
}

// base:pointer pid:u32 guid age:u32 path:str. Merging adds one at the time of each image event.
static void take_pdb(struct etl_images *images, struct etl_event *event)
{
    struct cursor *c = &event->payload;
    uint64_t base = take_pointer(event);
    uint32_t pid = cursor_u32(c);
    const uint8_t *id = cursor_take(c, BUILD_ID_MAX_BYTES);
    const char *path = cursor_string(c);
    if (c->failed)
        return;
    struct event_log *log = images->log;
    uint32_t *index = id_map_slot(&images->pdb_of_id, hash_bytes(id, BUILD_ID_MAX_BYTES, 0));
    if (*index == NO_ID) {
        *index = (uint32_t)log->build_ids.count;
        vec_push(&log->build_ids, (struct listed_build_id){pool_text(&log->strings, path),
                                                           build_id_from(id, BUILD_ID_MAX_BYTES)});
    }
    vec_push(&images->pdbs,
             (struct history_entry){hash_pair(owner_of(event, pid, base), base),
                                    session_ns(images->session, event->ticks), .number = *index});
}

void images_take(struct etl_images *images, struct etl_event *event)
{
    if (event->provider) {
        if (event->id == IMAGE_ID_PDB && is_from(event, image_id_provider))
            take_pdb(images, event);
    } else if (event->id == IMAGE_LOAD || event->id == IMAGE_LOAD_IN_OWN_GROUP) {
        take_image(images, event, SEEN_LOADING);
    } else if (event->id == IMAGE_THERE_AT_START || event->id == IMAGE_THERE_AT_END) {
        take_image(images, event, SEEN_PRESENT);
    } else if (event->id == IMAGE_UNLOAD) {
        take_image(images, event, SEEN_UNLOADING);
    }
}

static void add_mapping(struct event_log *log, const struct load_event *seen, uint64_t time_ns,
                        struct mapping_event mapping)
{
    uint32_t pid = (uint32_t)seen->pid;
    vec_push(&log->changes,
             (struct space_event){SPACE_MAPPING, pid, pid, time_ns, .mapping = mapping});
}

// An entry of another time may be of another image at the same base.
static struct build_id pdb_id_of(const struct etl_images *images, const struct load_event *seen)
{
    const struct history_entry *pdb =
        history_until(&images->pdbs, hash_pair(seen->pid, seen->address), seen->time_ns);
    return pdb && pdb->time_ns == seen->time_ns ? images->log->build_ids.items[pdb->number].build_id
                                                : (struct build_id){0};
}

void images_finish(struct etl_images *images, const struct etl_tasks *tasks)
{
    history_sort(&images->pdbs);
    lifetimes_settle(&images->load_events, &tasks->process_starts);
    // Ends come first, since the next image may begin at the same time.
    vec_each (seen, &images->load_events)
        if (seen->kind == SEEN_UNLOADING)
            add_mapping(images->log, seen, seen->time_ns,
                        (struct mapping_event){seen->address, seen->size, .is_executable = true,
                                               .path = pool_text(&images->log->strings, "//anon")});
    vec_each (seen, &images->load_events) {
        struct mapping_event mapping = images->mappings.items[seen->item];
        mapping.build_id = pdb_id_of(images, seen);
        if (seen->is_first)
            add_mapping(images->log, seen, seen->since_ns, mapping);
    }
}

bool images_is_in_ntdll(const struct etl_images *images, uint64_t address)
{
    return vec_find(ntdll, &images->ntdll_sizes.entries, address - ntdll->key < ntdll->value) !=
           NULL;
}

void images_free(struct etl_images *images)
{
    vec_free(&images->load_events);
    vec_free(&images->mappings);
    vec_free(&images->pdbs);
    id_map_free(&images->pdb_of_id);
    id_map_free(&images->ntdll_sizes);
}
